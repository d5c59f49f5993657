import numpy as np
import pytest

from mcbc_spark import LocalModel, MCBCClassifier
from tests.in_process import fit
from tests.tables import planted


@pytest.mark.parametrize(
    "params",
    [
        {"k": 1},
        {"k": 3},
        {"k": 2, "preset": "paper", "xgboostParams": {"n_estimators": 10}},
        {"k": 2, "xgboostParams": {"n_estimators": 8, "num_parallel_tree": 2, "gamma": 3}},
        {"k": 1, "xgboostParams": {"n_estimators": 2, "gamma": 1e9}},
    ],
    ids=["binary", "multi-class", "paper", "forest", "no splits"],
)
def test_a_few_rows_get_the_scores_that_xgboost_gives_them_among_many(params):
    frame = planted(800).drop(columns="cause")
    frame.loc[::9, "amount"] = frame.loc[::7, "tries"] = np.nan
    local = LocalModel(fit(MCBCClassifier(mix=False, **params), frame))
    rows = frame[:150].assign(noise0=[np.inf, -np.inf, np.nan] * 50)
    by_threes = np.vstack([local.predict_proba(rows[at : at + 3]) for at in range(0, len(rows), 3)])
    np.testing.assert_allclose(by_threes, local.predict_proba(rows), rtol=1e-6, atol=1e-7)
