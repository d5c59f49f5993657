"""The data behind the paper's four panels: classes, clusters, synthetic rows and the decision."""

import numpy as np

from mcbc_spark.kernels.blocks import concat, size
from mcbc_spark.kernels.draws import position
from mcbc_spark.report.facts import Picture
from mcbc_spark.runtime.rows import LocalRows
from mcbc_spark.training.attempts import Attempt
from mcbc_spark.training.ensemble import Ensemble

_COMMON_ROWS, _RARE_ROWS = 700, 200


def draw_picture(attempt: Attempt, ensemble: Ensemble) -> Picture:
    population, plan = attempt.population, attempt.plan
    table, space = population.table, population.space
    rows = concat([table.sample_of_class(0, _COMMON_ROWS), table.sample_of_class(1, _RARE_ROWS)])
    rows = ensemble.judged(LocalRows(rows)).collect()
    points = space(rows["values"]).astype(np.float64)
    centre = points.mean(axis=0)
    axes = np.zeros((2, points.shape[1]))
    principal = np.linalg.svd(points - centre, full_matrices=False)[2][:2]
    axes[: len(principal)] = principal
    made = np.zeros((0, 2))
    for growth in plan.growths:
        rate = _RARE_ROWS / growth.count
        drawn = growth.rows().filter(lambda block, rate=rate: position(block["key"]) < rate).collect()  # type: ignore[misc]
        made = (space(drawn["values"]) - centre) @ axes.T if size(drawn) else made
    x, y = ((points - centre) @ axes.T).T.tolist()
    cluster = plan.clusters.of(rows["values"]) if plan.clusters else np.zeros(len(x), dtype=int)
    return Picture(x, y, (rows["class"] == 1).tolist(), cluster.tolist(), rows["flagged"].tolist(), *made.T.tolist())
