"""Every command and option, for flags, config files and help. One that sets a Param takes the rest from there."""

import re
from dataclasses import dataclass

from mcbc_spark.cli import values as v
from mcbc_spark.params.declare import NAMES, HasSettings, integer, one_of, real, some_names
from mcbc_spark.params.samplers import SAMPLER_PARAMS, Methods
from mcbc_spark.params.shared import HasModelId
from mcbc_spark.params.stages import CompareParams, MCBCClassifierParams

COMMANDS = {
    "demo": "train, score and compare on a generated table",
    "train": "train a model that finds the rare rows of a table",
    "score": "add a model's probability and decision to each row of a table",
    "check": "compare a table with the one that a model was trained on",
    "resample": "write a table with its classes balanced",
    "evaluate": "compare resampling methods on a table, or back-test saved models",
}
DEFAULT_SAMPLER = "mcbc"
TYPE_NAMES = ("string", "bigint", "double", "boolean", "date", "timestamp")
OBJECTIVES = ("threshold", "target-precision", "target-recall", "flag-share", "costs")
_FITTING, _READING = "train resample evaluate", "train score check resample evaluate"
REQUIRED = {
    "demo": (),
    "score": ("model", "input", "out"),
    "check": ("model", "input"),
    **dict.fromkeys(_FITTING.split(), ("input", "label", "out")),
}
_STAGES: list[type[HasSettings]] = [*SAMPLER_PARAMS.values(), CompareParams, MCBCClassifierParams, HasModelId]
_SETTINGS = {name: setting for stage in _STAGES for name, setting in stage._declared().items()}
_METAVARS = {"flag": "", "choice": "NAME", "integer": "N", "real": "X", "text": "COL", "names": "COL,..."}


@dataclass(frozen=True)
class Option:
    name: str
    """The flag without its dashes, and the key in a config file."""
    metavar: str
    """Empty for a switch. A list ends in ",..."."""
    parse: v.Parser
    help: str
    param: str | None = None
    """The library's keyword for it."""
    only: str = ""
    """The commands that take it, where those are fewer than its group's."""

    @property
    def is_list(self) -> bool:
        return self.metavar.endswith(",...")

    @property
    def samplers(self) -> list[str]:
        """The methods of `resample` that take it."""
        return [name for name, stage in SAMPLER_PARAMS.items() if not self.param or self.param in stage._declared()]


@dataclass(frozen=True)
class Group:
    title: str
    commands: str
    options: tuple[Option, ...]
    tolerated_by: str = ""
    """Commands that accept these and need not use them, so that one set of flags serves a whole script."""


def _param(name: str, param: str, only: str = "", metavar: str = "", item: v.Parser | None = None) -> Option:
    """The option that sets a Param. `item` reads the values of a mapping."""
    setting = _SETTINGS[param]
    check, default = setting.check, setting.default
    sentences = [setting.doc]
    if check.choices:
        sentences.append(f"Choose from: {', '.join(check.choices)}.")
    if default is not None and name not in REQUIRED["train"]:
        sentences.append(f"Default: {('off', 'on')[default] if isinstance(default, bool) else default}.")
    parse = v.pairs(item) if item else v.checked(check)
    return Option(name, metavar or _METAVARS.get(check.kind, "NAME"), parse, " ".join(sentences), param, only)


# fmt: off
POSITIONALS = (
    Option("model", "MODEL", v.text, "the folder that train wrote", only="score check"),
    Option("input", "INPUT", v.text, "a CSV or Parquet file or folder, or a catalog table", only=_READING),
)
GROUPS = (
    Group("output", f"demo {_READING}", (
        Option("out", "PATH", v.text, "Where to write. A table is Parquet, or one file if PATH ends in .csv."),
        Option("overwrite", "", v.switch, "Replace an earlier output."),
        Option("out-format", "FORMAT", v.word, "Another Spark format, or 'table'.", only="score resample"),
        _param("prediction-col", "predictionCol", "score"),
        _param("probability-col", "positiveProbabilityCol", "score"),
        _param("model-id-col", "modelIdCol", "score", "COL"),
        Option("replace-partition", "COL=VALUE", v.partition, "Write only this partition of the output, in place of "
               "any earlier one.", only="score"),
        _param("synthetic-col", "syntheticCol", "resample"),
        _param("class-col", "classCol", "resample"),
        _param("output-weight-col", "outputWeightCol", "resample"),
    )),
    Group("columns", _FITTING, tolerated_by="score check", options=(
        _param("label", "labelCol"),
        _param("positive", "positiveLabel", metavar="VALUE"),
        _param("features", "inputCols"),
        _param("ignore", "ignoreCols"),
        _param("categorical", "categoricalCols"),
        _param("text", "textCols", "train score check evaluate"),
        _param("case-sensitive", "caseSensitive"),
        _param("group", "groupCol"),
        _param("time", "timeCol"),
        _param("entities", "entityCols", "train score check evaluate"),
        _param("id", "idCol"),
        _param("weight", "weightCol"),
    )),
    Group("history", "train evaluate", (
        _param("label-delay", "labelDelay"),
        _param("history-windows", "historyWindows", metavar="X,..."),
        Option("history", "INPUT", v.text, "The log of earlier rows, for a model that was trained with --entities.",
               only="score check evaluate"),
    )),
    Group("method", _FITTING, (
        _param("preset", "preset"),
        Option("method", "NAME", v.checked(Methods("choice", choices=tuple(SAMPLER_PARAMS))),
               f"The sampler: {', '.join(SAMPLER_PARAMS)}. Or a chain, such as tomek+smote. "
               f"Default: {DEFAULT_SAMPLER}.", only="resample"),
        _param("ratio", "ratio", "resample"),
        _param("counts", "counts", "resample", "LABEL=N,...", v.checked(integer(0))),
        _param("k", "k", "train resample"),
        _param("max-k", "maxK", "train resample"),
        _param("neighbors", "numNeighbors", "train resample"),
        _param("standardize", "standardize", "resample"),
        _param("clean-classes", "cleanClasses", "resample"),
        _param("kind-sel", "kindSel", "resample"),
        _param("max-iter", "maxIter", "resample"),
        _param("neighbor-recall", "neighborRecall", "resample"),
    )),
    Group("training", "train", (
        _param("classifier", "classifier"),
        _param("pca", "pcaComponents"),
        _param("thinning", "thinning"),
        _param("mix", "mix"),
        _param("inner-folds", "numFolds"),
        _param("enough-rare-rows", "enoughRareRows"),
        _param("audition-rows", "auditionRows"),
        _param("xgboost", "xgboostParams", metavar="NAME=VALUE,..."),
        _param("search", "search"),
        _param("search-trials", "searchTrials"),
        _param("search-seconds", "searchSeconds"),
    )),
    Group("threshold objective (at most one; the best F1 by default)", "train score", (
        Option("threshold", "X", v.checked(real(0, 1)), "Flag rows from this probability up.", "threshold", "score"),
        _param("target-precision", "targetPrecision"),
        _param("target-recall", "targetRecall"),
        _param("flag-share", "flagShare"),
        _param("costs", "costs", metavar="FP,FN"),
    )),
    Group("reasons and the check", "score", (
        Option("reasons", "N", v.checked(integer(1)), "Add the N columns that raised a flagged row's score most."),
        Option("reasons-col", "COL", v.text, "The column for them. Default: reasons.", "reasonsCol"),
        Option("check", "", v.switch, "Refuse a table with a broken column, and warn of drift. Default: on."),
    )),
    Group("alert budget", "score evaluate", (
        Option("top", "N", v.checked(integer(1)), "Only the N highest rows are alerts. In evaluate, 100 a day by "
               "default.", "top"),
        Option("per", "PERIOD", v.text, "A budget for each hour, day, week, month, quarter or year of --time (by "
               "default the model's), or for each value of a column.", "per"),
        Option("amount", "COL", v.text, "Rank by expected loss: the probability times this column.", "amountCol"),
    )),
    Group("back-test", "evaluate", (
        Option("models", "MODEL,...", v.checked(some_names()), "Test these saved models, with no refit. The first is "
               "the champion. --label and --out are then optional."),
        Option("by", "COL", v.text, "Also measure each value of this column, or each period such as month.", "by"),
    )),
    Group("validation", "evaluate", (
        _param("methods", "methods", metavar="NAME,..."),
        _param("classifiers", "classifiers", metavar="NAME,..."),
        _param("folds", "folds"),
        _param("repeats", "repeats"),
        Option("test", "INPUT", v.text, "Test on this table and not on folds."),
        _param("scores", "scoreCols"),
        _param("time-gap", "timeGap", "train evaluate"),
    )),
    Group("reading", _READING, (
        Option("format", "FORMAT", v.word, "csv, parquet, delta, table or another Spark format."),
        Option("where", "SQL", v.text, "Keep only the rows that meet this condition."),
        Option("separator", "CHAR", v.character, "Between a CSV file's fields; 'tab' for a tab."),
        Option("quote", "CHAR", v.quote, "Around a value, or 'none'."),
        Option("escape", "CHAR", v.character, "Before a quote inside a value, where quotes are not doubled."),
        Option("encoding", "NAME", v.encoding, "Of a CSV file. Default: utf-8."),
        Option("header", "LINE", v.header_line, "The line that holds the column names, or 'none'."),
        Option("decimal", "MARK", v.decimal_mark, "The decimal mark: point or comma."),
        Option("date-order", "ORDER", v.checked(one_of("dmy", "mdy")), "For dates like 03/04/2026: dmy or mdy."),
        Option("missing", "WORD,...", v.checked(NAMES), "More words that mean a missing value, in any column."),
        Option("types", "COL=TYPE,...", v.pairs(v.checked(one_of(*TYPE_NAMES))), f"Types: {', '.join(TYPE_NAMES)}."),
    )),
    Group("computing", f"demo {_FITTING}", tolerated_by="score check", options=(
        _param("engine", "engine"),
        _param("seed", "seed"),
        _param("workers", "numWorkers", "train evaluate"),
    )),
    Group("running", f"demo {_READING}", (
        Option("config", "FILE", v.text, "A TOML file of options. A flag overrides it."),
        Option("master", "URL", v.text, "Where to start Spark. Default: local[*]."),
        Option("memory", "SIZE", v.memory, "For the Spark that is started, such as 8g. Default: half the machine's."),
        Option("json", "", v.switch, "Print the result, or the error, as one JSON object."),
        Option("verbose", "", v.switch, "Show Spark's own log, and tracebacks."),
    )),
)
# fmt: on
OPTIONS = {option.name: option for option in (*POSITIONALS, *(o for g in GROUPS for o in g.options))}


def positionals_of(command: str) -> list[Option]:
    return [option for option in POSITIONALS if command in option.only.split()]


def flags_of(command: str, group: Group | None = None) -> list[Option]:
    return [
        option
        for g in ([group] if group else GROUPS)
        for option in g.options
        if command in (option.only or f"{g.commands} {g.tolerated_by}").split()
    ]


def in_flags(message: str) -> str:
    """A message from the library, with its Params renamed to our flags. The user's names and paths stay."""
    flags = {o.param: f"--{o.name}" for o in OPTIONS.values() if o.param}
    # A name such as `folds` is also a plain word, so it counts only where a message speaks of its value.
    names = "|".join(name + r"(?= has no effect| is set| is \[)" * name.islower() for name in flags)
    pattern = (
        r'\b(?P<choice>engine|preset|classifier)="(?P<chosen>\w+)"|\b(?P<switch>search|overwrite)=True\b'
        r"""|(?<!\w)(?P<quote>['"`]).*?(?P=quote)(?!\w)"""
        rf"|(?<![\w/.-])(?P<param>{names})(?![\w/-]|\.\w)(?P<equals>=?)"
    )

    def renamed(found: re.Match[str]) -> str:
        if found["param"]:
            return flags[found["param"]] + " " * len(found["equals"])
        if found["choice"]:
            return f"--{found['choice']} {found['chosen']}"
        return f"--{found['switch']}" if found["switch"] else found[0]

    return re.sub(pattern, renamed, message)
