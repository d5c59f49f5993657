"""From the results on each fold to what `compare` returns."""

from typing import Any

import numpy as np
import pandas as pd

from mcbc_spark.core.comparison.fold_results import FoldResult
from mcbc_spark.core.comparison.splits import Splits
from mcbc_spark.core.comparison.verdict import PairedScores, summarise
from mcbc_spark.core.metrics.scores import curves_of
from mcbc_spark.core.source import Source
from mcbc_spark.core.summary import package_versions
from mcbc_spark.errors import UsageError
from mcbc_spark.report.facts import Curves, Elbow, Picture
from mcbc_spark.report.summaries import ComparisonReport

_PLACE, _COUNTS = ("method", "classifier", "repeat", "fold"), ("tp", "fp", "fn", "tn")
_LEADING = (*_PLACE, *_COUNTS, "precision", "recall", "f1", "accuracy", "average_precision", "roc_auc", "brier")
_NOTABLE_COPY_SHARE = 0.01


def assemble(source: Source, splits: Splits, results: list[FoldResult], settings: dict[str, Any]) -> ComparisonReport:
    by_entry: dict[tuple[str, str], list[FoldResult]] = {}
    for result in results:
        if not result.row["error"]:
            by_entry.setdefault((result.row["method"], result.row["classifier"]), []).append(result)
    if not by_entry:
        raise UsageError(f"No method could be fitted. {results[0].row['error']}")
    folds = pd.DataFrame([result.row for result in results])
    folds = folds[[*_LEADING, *(name for name in folds if name not in (*_LEADING, "error")), "error"]]
    paired = None
    if len(splits.each) == 1:
        arrays = next(iter(by_entry.values()))[0].arrays
        scores = {entry: found[0].arrays["score"] for entry, found in by_entry.items()}
        paired = PairedScores(arrays["label"] == 1, arrays["weight"], scores, arrays["fold_group"])
    summary, verdict = summarise(
        folds, test_to_train=splits.test_to_train, paired=paired, seed=settings["seed"] % 2**32
    )
    shown = next((result.extras for result in results if "picture" in result.extras), {})
    notes = [
        note
        for result in results
        if result.row["fold"] == result.row["repeat"] == 0
        for note in result.extras.get("notes", ())
    ]
    if source.unlabelled:
        notes.append(f"{source.unlabelled:,} rows have no label, and were left out.")
    return ComparisonReport(
        label=source.data.labels.column,
        positive=source.data.labels.names[1],
        rows=int(source.data.counts.sum()),
        rare_rows=int(source.data.counts[1]),
        split=splits.description,
        verdict=verdict,
        summary=summary,
        folds=folds,
        curves={entry: _mean_curves(found) for entry, found in by_entry.items()},
        columns=source.column_facts(shown.get("left_out", {})),
        elbow=Elbow(**shown["elbow"]) if shown.get("elbow") else None,
        picture=Picture(**shown["picture"]) if shown else None,
        settings=settings,
        versions=package_versions(),
        notes=list(dict.fromkeys(source.notes + notes)),
        warnings=source.warnings() + _copy_warnings(source) + splits.warnings,
    )


def _mean_curves(results: list[FoldResult]) -> Curves:
    precision = np.mean([result.arrays["precision"] for result in results], axis=0)
    return curves_of(precision, np.sum([result.arrays["calibration"] for result in results], axis=0))


def _copy_warnings(source: Source) -> list[str]:
    sample = source.data.sample
    hashes = sample.feature_hash
    share = 1 - len(np.unique(hashes)) / len(hashes)
    if share < _NOTABLE_COPY_SHARE:
        return []
    outcome = "Copies share a fold, so they do not flatter the scores."
    if source.roles.time or source.roles.group:
        outcome = "Folds go by time or group, so a copy at another time or in another group can flatter the scores."
    elif len(np.unique(sample.fold_group)) > len(np.unique(hashes)):
        outcome = "Those that are equal by chance count as separate rows. If they are copies, name their id in idCol."
    return [f"{share:.0%} of the rows sampled are duplicates of another row's features. {outcome}"]
