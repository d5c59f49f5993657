import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from xgboost import XGBClassifier

from mcbc_spark import MCBCClassifier
from mcbc_spark.core.encoding import screening
from tests.in_process import fit, scores
from tests.tables import gaussian, numbered

PLAIN = {"k": 1, "syntheticWeight": 0, "mix": False, "ignoreCols": ["row"]}


def test_a_rule_between_two_columns_is_found_among_many_correlated_pairs():
    def pairs(rows, seed):
        random = np.random.default_rng(seed)
        first = random.normal(size=(rows, 30))
        gaps = random.normal(size=(rows, 30)) * np.linspace(0.1, 0.5, 30)
        return pd.DataFrame(np.hstack([first, first + gaps])).add_prefix("x").assign(label=gaps[:, 25] > 0.75)

    training, fresh = pairs(2000, 0), pairs(3000, 1)
    model = fit(MCBCClassifier(**PLAIN), numbered(training))
    alone = XGBClassifier().fit(training.drop(columns="label"), training.label)
    assert average_precision_score(fresh.label, alone.predict_proba(fresh.drop(columns="label"))[:, 1]) < 0.8
    assert average_precision_score(fresh.label, scores(model, numbered(fresh))) > 0.95
    assert set(list(model.summary.importances)[:2]) == {"x25", "x55"}


def test_sharp_thresholds_on_single_columns_get_no_derived_features():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(20, size=(4000, 8))).add_prefix("x")
    chance = np.where((frame.x0 > 15) & (frame.x1 > 9), 0.7, 0.02)
    model = fit(MCBCClassifier(**PLAIN), numbered(frame.assign(label=random.random(4000) < chance)))
    (member,) = model.ensemble.members
    assert member.predictor.features.derived is None


def test_a_wide_table_keeps_the_columns_that_matter(monkeypatch):
    monkeypatch.setattr(screening, "_NUMBERS_ALWAYS_KEPT", 5)
    monkeypatch.setattr(screening, "_AFFORDABLE_VALUES", 0)
    frame = gaussian(2000, columns=40)
    model = fit(MCBCClassifier(**PLAIN), numbered(frame[frame.columns[::-1]]))
    assert len(model.ensemble.members[0].predictor.features.numbers) <= 5
    assert set(list(model.summary.importances)[:2]) == {"x0", "x1"}


def test_a_value_that_few_rows_have_can_still_be_split_on():
    # Four common rows lie among the rare ones, and only the flag tells them apart.
    frame = numbered(gaussian(20_000, 0.01, columns=2, shift=8).sort_index()).assign(flag=0.0, w=1.0)
    frame.loc[19_996:, ["x0", "x1", "flag", "w"]] = [*frame.loc[0, ["x0", "x1"]], 1.0, 50.0]
    model = MCBCClassifier(weightCol="w", numFolds=2, xgboostParams={"n_estimators": 50}, **PLAIN)
    assert "flag" in fit(model, frame).summary.importances
