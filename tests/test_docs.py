"""Runs each page's examples in order, in an empty folder."""

import re
import shlex
from pathlib import Path

import pytest

from mcbc_spark.cli.demo_table import make_transactions
from mcbc_spark.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """Python blocks, config files, and the commands that need no data of the user's own."""
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S):
        if language in ("python", "toml"):
            yield language, text
        elif language == "sh":
            yield from (
                ("sh", line) for line in text.splitlines() if line.startswith("mcbc-spark ") and "conf/" not in line
            )


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_the_examples_run(spark, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_transactions(3000).to_csv("transactions.csv", index=False)
    make_transactions(200, seed=1).drop(columns="fraud").to_csv("new.csv", index=False)
    # The session's JVM keeps the working folder that it started in.
    file_system = spark._jvm.org.apache.hadoop.fs.FileSystem.get(spark._jsc.hadoopConfiguration())
    before = file_system.getWorkingDirectory()
    file_system.setWorkingDirectory(spark._jvm.org.apache.hadoop.fs.Path(str(tmp_path)))
    names = {"spark": spark, "table": spark.createDataFrame(make_transactions(3000))}
    try:
        for language, text in examples(page):
            if language == "python":
                exec(compile(text, page.name, "exec"), names)
            elif language == "toml":
                Path("example.toml").write_text(text)
                assert main(["train", "--config", "example.toml"]) == 0
            else:
                assert main(shlex.split(text, comments=True)[1:]) == 0, text
    finally:
        file_system.setWorkingDirectory(before)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
