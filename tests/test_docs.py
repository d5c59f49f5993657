"""Runs the examples of each page and each public docstring, in an empty folder."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

import mcbc_spark
from mcbc_spark.cli.demo_table import make_transactions
from mcbc_spark.cli.main import main
from mcbc_spark.core.samplers.catalog import SAMPLERS
from mcbc_spark.params.samplers import RandomSamplerParams
from mcbc_spark.report.check import CheckResult
from mcbc_spark.report.summaries import ModelSummary, ResampleSummary
from mcbc_spark.spark.ml import samplers
from mcbc_spark.spark.ml.backtest import BackTest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = {name: getattr(mcbc_spark, name) for name in mcbc_spark.__all__}
DOCUMENTED = PUBLIC | {"ModelSummary": ModelSummary, "ResampleSummary": ResampleSummary}
METHODS = {
    f"{owner}.{name}": getattr(PUBLIC[owner], name)
    for owner in ("MCBCClassificationModel", "LocalModel")
    for name in ("explain", "check", "alerts", "evaluate")
    if hasattr(PUBLIC[owner], name)
}
RESULTS = {"BackTest": BackTest, "CheckResult": CheckResult}
# The others run with `make test-slow`.
QUICK = {"tutorial.md", "LocalModel", "MCBCClassifier", "MCBCClassificationModel", "ModelSummary", "UsageError"}
NUMBER = re.compile(r"\d[\d,]*\.?\d*")


def cases(by_name):
    return [pytest.param(v, id=n, marks=() if n in QUICK else pytest.mark.slow) for n, v in by_name.items()]


def examples(page):
    """Python blocks with any output shown below them, config files, and commands that need no data of the user's."""
    blocks = r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
    for language, text, output in re.findall(blocks, page.read_text(), re.M | re.S):
        if language in ("python", "toml"):
            yield language, text, output
        elif language == "sh":
            lines = (line for line in text.splitlines() if line.startswith("mcbc-spark ") and "conf/" not in line)
            yield from (("sh", line, "") for line in lines)


def assert_shows(shown, printed):
    """The same words, with `...` for any text. Numbers are only near, since XGBoost's versions grow other trees."""
    shown, printed = (re.sub(r"\s+", "", re.sub(r"(?<=\d)\s+(?=\d)", ";", text)) for text in (shown, printed))
    parts = shown.split("...")
    pattern = ".*?".join(f"({NUMBER.pattern})".join(map(re.escape, NUMBER.split(part))) for part in parts)
    found = re.fullmatch(pattern, printed)
    assert found, f"{printed}\nis not\n{shown}"
    for pair in zip(NUMBER.findall(" ".join(parts)), found.groups(), strict=True):
        expected, actual = (float(number.replace(",", "")) for number in pair)
        assert actual == pytest.approx(expected, rel=0.1, abs=2 if expected >= 5 else 0.02), printed


@pytest.fixture(scope="module")
def given(spark, tmp_path_factory):
    """The names that examples take for granted, and a saved model."""
    zone = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "UTC")  # Row hashes, and so the folds, depend on it.
    table, columns = spark.createDataFrame(make_transactions(3000)), {"labelCol": "fraud", "idCol": "transaction_id"}
    saved = tmp_path_factory.mktemp("docs") / "fraud-model"
    mcbc_spark.MCBCClassifier(**columns).fit(table).save(str(saved))
    vectors = mcbc_spark.TableEncoder(**columns).fit(table).transform(table)
    yield {"spark": spark, "table": table, "vectors": vectors}, saved
    spark.conf.set("spark.sql.session.timeZone", zone)


@pytest.fixture
def names(spark, given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_transactions(3000).to_csv("transactions.csv", index=False)
    make_transactions(200, seed=1).drop(columns="fraud").to_csv("new.csv", index=False)
    shutil.copytree(given[1], "fraud-model")
    # The session's JVM keeps the working folder that it started in.
    file_system = spark._jvm.org.apache.hadoop.fs.FileSystem.get(spark._jsc.hadoopConfiguration())
    before = file_system.getWorkingDirectory()
    file_system.setWorkingDirectory(spark._jvm.org.apache.hadoop.fs.Path(str(tmp_path)))
    yield dict(given[0])
    file_system.setWorkingDirectory(before)


@pytest.mark.parametrize("page", cases({page.name: page for page in PAGES if any(examples(page))}))
def test_a_pages_examples_run_and_print_what_it_shows(page, names, capsys):
    if re.search(r'(--out |save\(")fraud-model', page.read_text()):
        shutil.rmtree("fraud-model")
    for language, text, output in examples(page):
        capsys.readouterr()
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
            if output:
                assert_shows(output, capsys.readouterr().out)
        elif language == "toml":
            Path("example.toml").write_text(text)
            assert main(["train", "--config", "example.toml"]) == 0
        else:
            assert main(shlex.split(text, comments=True)[1:]) == 0, text


@pytest.mark.parametrize("printed", ["recall 0.60 of 1,000 in 2 s", "recall 0.89 of 500 in 2 s", "F1 0.89 of 1,000 in"])
def test_other_output_than_the_shown_one_is_noticed(printed):
    assert_shows("recall 0.89 of 1,000 in ...", "recall  0.88 of 1,001\nin 2 s")
    with pytest.raises(AssertionError):
        assert_shows("recall 0.89 of 1,000 in ...", printed)


@pytest.mark.parametrize("documented", cases(DOCUMENTED | METHODS | RESULTS))
def test_a_docstrings_example_gives_what_it_shows(documented, names):
    example = doctest.DocTestParser().get_doctest(documented.__doc__, names | PUBLIC, documented.__name__, None, 0)
    report = []
    assert not doctest.DocTestRunner(verbose=False).run(example, out=report.append).failed, "".join(report)


@pytest.mark.parametrize("name", DOCUMENTED)
def test_every_public_name_has_an_example_and_is_in_the_reference(name):
    assert ">>> " in DOCUMENTED[name].__doc__
    assert re.search(rf"^\.\. auto\w+:: ([\w.]+\.)?{name}\b", (ROOT / "docs/api.md").read_text(), re.M)


def test_the_architectures_sampler_resamples(names, monkeypatch):
    ((_, code, _),) = examples(ROOT / "docs/architecture.md")
    exec(code, names)
    monkeypatch.setitem(SAMPLERS, "halve", names["Halve"])
    monkeypatch.setattr(samplers, "SAMPLER_STAGES", {})  # The class below registers itself there.

    class HalvingSampler(samplers.SamplerStage, RandomSamplerParams):
        method = "halve"

    sampler = HalvingSampler(labelCol="fraud", idCol="transaction_id")
    kept = sampler.fitResample(names["table"]).where("fraud = 0").count()
    assert kept == sampler.summary.after["0"] == pytest.approx(sampler.summary.before["0"] / 2, rel=0.1)


def test_the_architectures_files_and_functions_exist():
    text, package = (ROOT / "docs/architecture.md").read_text(), ROOT / "mcbc_spark"
    paths = re.findall(r"`([\w/]+\.py)`", text)
    assert [path for path in paths if not (any(package.rglob(path)) or (ROOT / path).exists())] == []
    steps = re.findall(r"^\|.*\| `(?:\w+\.)?(\w+)` \| `([\w/]+\.py)` \|$", text, re.M)
    assert steps
    assert [name for name, path in steps if f"def {name}(" not in (package / path).read_text()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
