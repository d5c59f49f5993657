import numpy as np
import pytest

from mcbc_spark import LocalModel, MCBCClassifier, UsageError
from mcbc_spark.core.config import Objective
from tests.in_process import fit
from tests.tables import planted


def test_a_row_is_flagged_where_its_expected_loss_outweighs_a_false_alarm():
    model = fit(MCBCClassifier(costs=[0.5, "Amount"], ignoreCols=["cause"], mix=False, k=1), planted(2000))
    rows = planted(2000, seed=1)
    rows.loc[::7, "amount"] = np.nan
    local = LocalModel(model)
    p = local.predict_proba(rows)[:, 1]
    expected = np.where(rows.amount.isna(), p >= local.threshold, p * rows.amount >= 0.5 * (1 - p))
    assert (expected != (p >= local.threshold)).any()
    np.testing.assert_array_equal(local.predict(rows), expected)
    plain = model.with_objective(Objective())
    np.testing.assert_array_equal(LocalModel(plain).predict(rows), p >= local.threshold)
    assert (len(plain.summary.notes), plain.summary.model_id) == (len(model.summary.notes) - 1, local.modelId)


@pytest.mark.parametrize(
    ("costs", "message"),
    [([1, "shop"], "numeric features"), (["amount", 1], "false alarm's cost"), ([0, "amount"], "two positive costs")],
)
def test_wrong_costs_are_refused(costs, message):
    with pytest.raises(UsageError, match=message):
        fit(MCBCClassifier(costs=costs), planted(300))
