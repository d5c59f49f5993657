import subprocess
import sys
from pathlib import Path

import pytest

from mcbc_spark.cli.arguments import parse_arguments
from mcbc_spark.cli.main import main
from mcbc_spark.cli.options import COMMANDS, flags_of, in_flags
from mcbc_spark.errors import UsageError
from mcbc_spark.params.samplers import SAMPLER_PARAMS
from mcbc_spark.params.stages import CompareParams, MCBCClassifierParams

TRAIN = ["train", "in.csv", "--label", "y", "--out", "model"]
RESAMPLE = ["resample", *TRAIN[1:]]


def test_flags_become_the_librarys_params():
    flags = ["--positive", "-1", "--ignore", 'a, "b,c"', "--ignore", "d", "--no-mix", "--costs", "1,20"]
    settings = parse_arguments([*TRAIN, *flags, "--xgboost", "max_depth=3,tree_method=hist"])
    assert settings.params() == {
        "labelCol": "y",
        "positiveLabel": "-1",
        "ignoreCols": ["a", "b,c", "d"],
        "mix": False,
        "costs": [1.0, 20.0],
        "xgboostParams": {"max_depth": 3, "tree_method": "hist"},
    }


@pytest.mark.parametrize(("command", "stage"), [("train", MCBCClassifierParams), ("evaluate", CompareParams)])
def test_help_gives_each_params_description_choices_and_default(command, stage, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    assert main([command, "--help"]) == 0
    shown = capsys.readouterr().out
    params = {option.param for option in flags_of(command)} - {None, "top", "per", "amountCol", "by"}  # a back-test's
    for setting in (stage._declared()[param] for param in params):
        line = next(line for line in shown.splitlines() if in_flags(setting.doc) in line)
        assert ", ".join(setting.check.choices) in line
        if setting.check.kind in ("integer", "real", "choice") and setting.default is not None:
            assert line.endswith(f"Default: {setting.default}.")


@pytest.mark.parametrize(
    ("flags", "methods"),
    [
        *((flags, {"mcbc"}) for flags in ("--k 3", "--max-k 3", "--class-col c", "--preset paper")),
        *((flags, set(SAMPLER_PARAMS) - {"mcbc", "tomek", "enn"}) for flags in ("--ratio 0.5", "--counts 1=9")),
        ("--neighbors 3", set(SAMPLER_PARAMS) - {"oversample", "undersample", "negative", "tomek"}),
        ("--preset default --synthetic-col s --seed 1", set(SAMPLER_PARAMS)),
    ],
)
def test_a_sampler_takes_the_flags_of_its_params(flags, methods):
    for method, stage in SAMPLER_PARAMS.items():
        arguments = [*RESAMPLE, "--method", method, *flags.split()]
        if method in methods:
            assert set(parse_arguments(arguments).params()) <= set(stage._declared())
        else:
            with pytest.raises(UsageError, match=f"{flags.split()[0]} does not apply to --method {method}"):
                parse_arguments(arguments)


def test_a_chain_takes_the_flags_of_each_of_its_samplers():
    arguments = [*RESAMPLE, "--method", "enn+smote", "--ratio", "0.5", "--max-iter", "2", "--no-standardize"]
    assert parse_arguments(arguments).params().items() >= {"ratio": 0.5, "maxIter": 2, "standardize": False}.items()
    with pytest.raises(UsageError, match="--k does not apply"):
        parse_arguments([*arguments, "--k", "2"])


def test_an_added_column_may_be_left_out_as_its_help_says():
    settings = parse_arguments(["score", "model", "in.csv", "--out", "scores", "--prediction-col", ""])
    assert settings.params() == {"predictionCol": ""}


def test_flag_beats_section_beats_top_of_config(tmp_path):
    config = tmp_path / "run.toml"
    config.write_text(
        'input = "a.csv"\nlabel = "y"\nseed = 1\nfolds = 3\ntarget_recall = 0.9\n'
        '[train]\nout = "m"\nseed = 2\nk = 4\n[score]\nmodel = "m"\nout = "s"\n'
    )
    settings = parse_arguments(["train", "b.csv", "--config", str(config), "--k", "5", "--flag-share", "0.1"])
    assert settings["input"] == "b.csv"
    assert settings.params() == {"labelCol": "y", "seed": 2, "k": 5, "flagShare": 0.1}
    settings = parse_arguments(["score", "--config", str(config), "new.csv"])
    assert (settings["model"], settings["input"]) == ("m", "new.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trian"], "nearest name is 'train'"),
        ([*TRAIN, "--ignroe", "a"], "nearest name is '--ignore'"),
        ([*TRAIN, "--folds=3"], "an option of evaluate, not of train"),
        ([*TRAIN, "--classifier", "xgbost"], "nearest name is 'xgboost'"),
        ([*TRAIN, "--target-recall", "90"], "--target-recall: value is 90. It must be from 0 to 1"),
        ([*TRAIN, "--target-recall", "0"], "--target-recall is 0.0. Give a share above 0"),
        ([*TRAIN, "--costs", "1"], "--costs is [1.0]. Give two positive costs"),
        ([*TRAIN, "--max-k", "2"], "--max-k: value is 2. It must be from 3 to 100"),
        ([*TRAIN, "--k", "2.5"], "Give a whole number"),
        ([*TRAIN, "--time-gap", "inf"], "--time-gap: it takes a number, not 'inf'"),
        ([*TRAIN, "--label", ""], "--label: it cannot be empty"),
        ([*RESAMPLE, "--method", "smote", "--counts", "1=many"], "--counts: it takes a number"),
        ([*TRAIN, "--target-recall", "0.9", "--costs", "1,2"], "cannot be combined"),
        ([*TRAIN, "--encoding", "ansii"], "not an encoding"),
        ([*TRAIN, "--ignore", "a", "b"], "Unexpected argument 'b'"),
        ([*TRAIN, "--config", "absent.toml"], "Cannot read the config file"),
        ([*TRAIN, "--seed"], "expected one argument"),
        (["train", "in.csv"], "needs --label COL and --out PATH"),
        ([*RESAMPLE, "--ratio", "0.5"], "--ratio does not apply to --method mcbc"),
    ],
)
def test_mistake_exits_with_2_and_a_remedy(arguments, message, capsys):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


def test_unknown_config_key(tmp_path, capsys):
    (tmp_path / "run.toml").write_text('lable = "y"')
    assert main([*TRAIN, "--config", tmp_path / "run.toml"]) == 2
    assert "nearest name is 'label'" in capsys.readouterr().err


@pytest.mark.parametrize("config", sorted(Path(__file__).parents[2].glob("conf/*.toml")), ids=lambda p: p.stem)
def test_shipped_config_serves_each_command(config):
    for command in ("train", "score", "resample", "evaluate"):
        assert parse_arguments([command, "--config", str(config)])["out"].startswith(f"out/{config.stem}/")


def test_help_and_mistakes_import_nothing_heavy():
    program = (
        "import sys; from mcbc_spark.cli.main import main\n"
        f"assert [main([c, '--help']) for c in {list(COMMANDS)}] == [0] * {len(COMMANDS)}\n"
        "assert (main([]), main(['--version']), main(['train', '--oops'])) == (0, 0, 2)\n"
        "assert not {'pyspark', 'pandas', 'numpy', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


def test_library_messages_speak_of_flags():
    assert in_flags('Drop search=True or preset="paper".') == "Drop --search or --preset paper."
    assert in_flags("Name 'idCol' in ignoreCols, or set positiveLabel=1.") == (
        "Name 'idCol' in --ignore, or set --positive 1."
    )
    assert in_flags("folds has no effect on two folds.") == "--folds has no effect on two folds."
    for own in ("The table's column 'old timeGap' is \"a labelCol's\".", "There is no runs/timeGap/x or idCol.csv."):
        assert in_flags(own) == own
