from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pyspark.sql import SparkSession

from mcbc_spark import MCBCClassifier, compare
from mcbc_spark.cli.arguments import Settings
from mcbc_spark.cli.commands.score import scoring_hints, with_scores
from mcbc_spark.cli.console import show, with_flags
from mcbc_spark.cli.demo_table import ID, LABEL, LOG_PARAMS, make_transactions
from mcbc_spark.cli.files.options import ColumnHints
from mcbc_spark.cli.files.reader import open_table
from mcbc_spark.cli.files.writer import Output
from mcbc_spark.errors import UsageError
from mcbc_spark.spark.storage.file_systems import LocalStorage, storage_of
from mcbc_spark.spark.storage.staging import staged_output

_TRAINING_ROWS, _HELD_BACK_ROWS = 8000, 4000
_CONTENTS = {
    "transactions.csv": "the log that it learned from",
    "new.csv": "the later rows, held back",
    "scored.csv": "those rows, with their scores",
    "model": "the saved model",
    "model.report.html": "how the model was made",
    "report.html": "whether resampling helped",
}


def run(spark: SparkSession, settings: Settings) -> dict[str, Any]:
    out = settings["out"] or "mcbc-demo"
    if not isinstance(storage_of(spark, out), LocalStorage):
        raise UsageError(f"The demo writes to this machine's disk, and Spark sees {out} elsewhere. Change --out.")
    earlier_demo = all(Path(out, name).exists() for name in _CONTENTS)
    with staged_output(spark, out, overwrite=earlier_demo or bool(settings["overwrite"])) as staged:
        folder = Path(staged.removeprefix("file:"))
        folder.mkdir()
        _fill(spark, folder, settings)
    show("\n" + "\n".join(f"{Path(out, name)}: {what}" for name, what in _CONTENTS.items()))
    return {"out": out}


def _fill(spark: SparkSession, folder: Path, settings: Settings) -> None:
    payments = make_transactions(_TRAINING_ROWS + _HELD_BACK_ROWS).sort_values("paid_at")
    payments[:_TRAINING_ROWS].to_csv(folder / "transactions.csv", index=False)
    payments[_TRAINING_ROWS:].to_csv(folder / "new.csv", index=False)
    params = {"labelCol": LABEL, "idCol": ID, **LOG_PARAMS, **settings.params()}

    with open_table(spark, str(folder / "transactions.csv"), hints=ColumnHints(ids=(ID,))) as table:
        model = MCBCClassifier(**params).fit(table)
        model.save(str(folder / "model"))
        summary = with_flags(model.summary)
        (folder / "model.report.html").write_text(summary.html(), encoding="utf-8")
        show(summary)

        hints = replace(scoring_hints(model, (ID,)), output="csv")
        with open_table(spark, str(folder / "new.csv"), hints=hints) as new_rows:
            Output(spark, str(folder / "scored.csv")).write_table(
                with_scores(model.withHistory(table), new_rows, settings)
            )
        show(_findings(pd.read_csv(folder / "scored.csv", dtype={ID: str})))

        result = with_flags(compare(table, methods=["none", "smote", "mcbc"], folds=3, **params))
        for name, text in result.files().items():
            (folder / name).write_text(text, encoding="utf-8")
        show(result)


def _findings(scored: pd.DataFrame) -> str:
    flagged = scored[scored["prediction"] == 1]
    caught = flagged[LABEL].sum()
    shown = [ID, "card", "terminal", "amount", "channel", LABEL, "positiveProbability"]
    return (
        f"\nAmong {len(scored):,} payments held back, it flagged {len(flagged)}: {caught} of the "
        f"{scored[LABEL].sum()} frauds, and {len(flagged) - caught} false alarms. The most suspicious:\n\n"
        f"{scored.nlargest(5, 'positiveProbability')[shown].round(3).to_string(index=False, na_rep='')}\n"
    )
