"""Times this library and its peers in turn, and prints medians, ratios and peak memory."""

import gc
import sys
import traceback
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks import machine
from benchmarks.contenders import IN_WARM_SESSION, Bench, Run, bare_pass
from benchmarks.inputs import CREDIT, Inputs
from benchmarks.stopwatch import Cost, Stopwatch
from benchmarks.targets import Row, Side, all_rows

_HEADER = [
    *("Name", "Work", "Beside", "Ours (s)", "Beside (s)", "Floor (s)", "Ratio", "Target", "Met"),
    *("Our JVM / Python (GB)", "Beside JVM / Python (GB)"),
]


class Timings:
    """Every run that was made so far, so that rows can share them."""

    def __init__(self, bench: Bench, repeats: int, peer_repeats: int) -> None:
        self._bench, self._repeats, self._peer_repeats = bench, repeats, peer_repeats
        self._runs: dict[tuple[Run, str], list[dict[str, Cost]]] = defaultdict(list)
        self._warm: set[tuple[Run, str]] = set()

    def measure(self, sides: list[Side]) -> list[Cost]:
        """The sides take turns, so that a slow spell of the machine falls on all of them."""
        for repeat in range(max(self._repeats, self._peer_repeats)):
            for side in sides:
                runs = self._runs[side.run, side.table]
                if len(runs) <= repeat < (self._peer_repeats if side.is_peer else self._repeats):
                    runs.append(self._time(side.run, side.table))
        return [self._typical(side) for side in sides]

    def _time(self, run: Run, table: str) -> dict[str, Cost]:
        if run in IN_WARM_SESSION:
            spark = machine.spark_on(machine.LOCAL)
            if (run, spark.sparkContext.applicationId) not in self._warm:
                self._run(run, CREDIT, "warming up")
                self._warm.add((run, spark.sparkContext.applicationId))
            # No run reads another's cache, or pays for its garbage.
            spark.catalog.clearCache()
            gc.collect()
            spark._jvm.System.gc()  # type: ignore[union-attr]
        return self._run(run, table, "timed")

    def _run(self, run: Run, table: str, purpose: str) -> dict[str, Cost]:
        watch = Stopwatch()
        self._bench.clear_output()
        run(self._bench, table, watch)
        phases = ", ".join(f"{name} {cost.seconds:.2f} s" for name, cost in watch.costs.items())
        print(f"  {run.__name__} {table} ({purpose}): {phases}", flush=True)
        return watch.costs

    def _typical(self, side: Side) -> Cost:
        """The median time and the highest memory."""
        runs = [[costs[phase] for phase in side.phases] for costs in self._runs[side.run, side.table]]
        return Cost(
            median(sum(cost.seconds for cost in run) for run in runs),
            max(cost.jvm_bytes for run in runs for cost in run),
            max(cost.python_bytes for run in runs for cost in run),
        )


def _results(row: Row, timings: Timings) -> list[str]:
    floor = Side("Floor", bare_pass, row.ours.table) if row.ours.run in IN_WARM_SESSION else None
    sides = [row.ours, row.beside, floor]
    present = [side for side in sides if side]
    costs = dict(zip(present, timings.measure(present), strict=True))
    ours, beside = costs[row.ours], costs[row.beside] if row.beside else None
    ratio = beside.seconds / ours.seconds if beside else 1

    targets = {}
    if row.times_as_fast:
        targets[f"{row.times_as_fast:g}x as fast"] = ratio >= row.times_as_fast
    if row.times_the_time:
        targets[f"at most {row.times_the_time:g}x the time"] = 1 / ratio <= row.times_the_time
    if row.seconds:
        targets[f"under {row.seconds:g} s"] = ours.seconds < row.seconds
    if row.python_bytes:
        targets[f"{row.python_bytes / 2**30:g} GB in Python"] = ours.python_bytes <= row.python_bytes

    comparison = f"{1 / ratio:.2f}x the time" if row.times_the_time else f"{ratio:.2f}x as fast"
    return [
        *(f"{costs[side].seconds:.2f}" if side else "" for side in sides),
        comparison if beside else "",
        ", ".join(targets),
        "yes" if all(targets.values()) else "no",
        *(_memory(cost) if cost else "" for cost in (ours, beside)),
    ]


def _memory(cost: Cost) -> str:
    return " / ".join(f"{size / 2**30:.2f}" if size else "-" for size in (cost.jvm_bytes, cost.python_bytes))


def main() -> int:
    """The exit status is 1 if a run failed. A missed target is a result, and no failure."""
    parser = machine.parser_with_work_folder(__doc__)
    parser.add_argument("data", type=Path, help="the folder with catalog.csv and its tables")
    parser.add_argument("--only", metavar="A,B", help="rows, or groups such as 100x; a wrong name lists them all")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer-repeats", type=int, help="for the peers, which are slow (as --repeats)")
    arguments = parser.parse_args()

    rows = all_rows(arguments.data)
    if arguments.only:
        names = {row.name: {row.name, row.name.partition("/")[0]} for row in rows}
        wanted = set(arguments.only.split(","))
        if unknown := wanted.difference(*names.values()):
            parser.error(f"unknown {sorted(unknown)}; choose from {', '.join(names)}")
        rows = [row for row in rows if names[row.name] & wanted]

    bench = Bench(Inputs(arguments.data.resolve(), machine.work_folder(arguments), arguments.scale))
    peer_repeats = arguments.peer_repeats or arguments.repeats
    timings = Timings(bench, arguments.repeats, peer_repeats)
    lines, failed = [], False
    for row in rows:
        try:
            results = _results(row, timings)
        except Exception as error:
            traceback.print_exc()
            results, failed = [machine.describe_failure(error)], True
        lines.append([row.name, row.ours.title, row.beside.title if row.beside else "", *results])
        print(" | ".join(lines[-1]), flush=True)
    bench.clear_output()

    print(f"\n{machine.describe_machine(arguments.scale)}")
    print(f"Medians of {arguments.repeats} runs, and of {peer_repeats} for peers.", "The floor is one bare Spark pass.")
    print(f"\n{machine.markdown(_HEADER, lines)}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
