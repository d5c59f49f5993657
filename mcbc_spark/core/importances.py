"""How much each column does to tell rare rows from common ones, on rows that the trees did not train on."""

import numpy as np

from mcbc_spark.core.data.schema import Schema
from mcbc_spark.core.reasons import Credit
from mcbc_spark.core.recipe import Fit

_ROWS_A_CLASS = 300


def importances_of(fit: Fit, schema: Schema) -> dict[str, float]:
    """A column's mean contribution in rare rows less that in common rows, as a share. Noise comes out near 0."""
    credit = Credit(schema, fit.encodings.sources(schema))
    gaps = np.zeros(len(credit.inputs))
    for candidate, calibration in fit.decision.calibrations.items():
        folds = fit.validated[candidate].held_out
        for predictor, rows in folds:
            for label, sign in ((0, -1), (1, 1)):
                # In key order, so these are a random few.
                drawn = rows.take(np.flatnonzero(rows.label == label)[: _ROWS_A_CLASS // len(folds)])
                if drawn and (rows.label != label).any():
                    mean = np.average(credit(predictor, drawn.values)[:, :-1], axis=0, weights=drawn.weight)
                    gaps += sign * fit.decision.weights[candidate] * calibration.slope * mean / len(folds)
    total = gaps[gaps > 0].sum()
    return {credit.inputs[at].name: float(gaps[at] / total) for at in np.argsort(-gaps, kind="stable") if gaps[at] > 0}
