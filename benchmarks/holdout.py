"""`mcbc-spark train` on two thirds of a catalog's CSV file, then `spark-submit jobs/score.py` on the rest."""

import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import StratifiedShuffleSplit

from benchmarks import machine, tables

_SCORE_JOB = Path(__file__).parent.parent / "jobs" / "score.py"


def run_split(table: tables.Table, folder: Path, engine: str, truth: np.ndarray) -> dict[str, float]:
    model, scored, started = folder / f"model-{engine}", folder / f"scored-{engine}.parquet", time.monotonic()
    machine.run_command([*machine.CLI, "train", folder / "train.csv", *table.flags, "--engine", engine, "--out", model])
    trained = time.monotonic()
    machine.run_command([*machine.SPARK_SUBMIT, _SCORE_JOB, model, folder / "test.csv", "--out", scored])
    found = pd.read_parquet(scored).sort_values("row")
    return {
        "average precision": average_precision_score(truth, found.positiveProbability),
        "F1": f1_score(truth, found.prediction == 1),
        "predicted over true rate": found.positiveProbability.mean() / truth.mean(),
        "train seconds": trained - started,
        "score seconds": time.monotonic() - trained,
    }


def main() -> None:
    parser = machine.parser_with_work_folder(__doc__)
    parser.add_argument("data", type=Path, help="the folder with catalog.csv and its tables")
    parser.add_argument("--table", default="creditcard", help="one whose rare label is 1")
    machine.add_selection(parser, "--engines", ("auto", "spark"))
    arguments = parser.parse_args()
    table, folder = tables.load_table(arguments.data, arguments.table), machine.work_folder(arguments) / "holdout"
    header, *lines = pd.read_csv(table.path, sep="\0", header=None, quoting=3)[0]
    results = []
    for training, test in StratifiedShuffleSplit(3, test_size=1 / 3, random_state=0).split(lines, table.target):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "train.csv").write_text("\n".join([header, *(lines[at] for at in training)]))
        (folder / "test.csv").write_text(
            "\n".join([f"{header},row", *(f"{lines[at]},{n}" for n, at in enumerate(test))])
        )
        for engine in arguments.engines:
            results.append({"engine": engine, **run_split(table, folder, engine, table.target[test])})
            print(results[-1], flush=True)
    print(pd.DataFrame(results).groupby("engine").mean().round(3).to_string())


if __name__ == "__main__":
    main()
