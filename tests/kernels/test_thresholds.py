import numpy as np
import pytest

from mcbc_spark.errors import UsageError
from mcbc_spark.kernels.thresholds import Aim, OperatingPoints

SCORES = np.array([0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05])
RARE = np.array([1, 1, 0, 1, 0, 0, 1, 0, 0, 0], bool)
POINTS = OperatingPoints.of(SCORES, RARE, np.ones(10))


@pytest.mark.parametrize(
    ("aim", "flagged"),
    [
        (Aim(), 4),
        (Aim(precision=1.0), 2),
        (Aim(precision=0.6), 5),
        (Aim(recall=1.0), 7),
        (Aim(flag_share=0.3), 3),
        (Aim(costs=[1, 10]), 7),
        (Aim(costs=[10, 1]), 2),
    ],
)
def test_each_aim_flags_the_rows_worked_out_by_hand(aim, flagged):
    threshold, warning = POINTS.choose(aim)
    assert ((threshold <= SCORES).sum(), warning) == (flagged, None)


def test_an_aim_out_of_reach_is_reported():
    _, warning = OperatingPoints.of(SCORES, ~RARE, np.ones(10)).choose(Aim(precision=0.9))
    assert "cannot be reached" in warning
    assert "0.600" in warning


def test_a_weight_counts_as_that_many_rows():
    weights = np.arange(1, 11)
    weighted = OperatingPoints.of(SCORES, RARE, weights * 1.0)
    repeated = OperatingPoints.of(np.repeat(SCORES, weights), np.repeat(RARE, weights), np.ones(55))
    assert weighted.f1 == pytest.approx(repeated.f1)


@pytest.mark.parametrize("aim", [{"precision": 0.5, "recall": 0.5}, {"recall": 80}, {"costs": [1]}])
def test_a_wrong_aim_is_refused(aim):
    with pytest.raises(UsageError):
        Aim(**aim)
