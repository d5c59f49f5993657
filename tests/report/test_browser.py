"""The pages as headless Chromium lays them out."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from mcbc_spark.report.facts import ColumnFacts
from tests.report import examples

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1280,800"
)
PROBE = """<script>
onload = () => {
  const all = selector => [...document.querySelectorAll(selector)];
  const style = element => [...element.computedStyleMap()].join();
  const found = {
    text: document.body.innerText,
    scripts: document.scripts.length,
    addresses: all("[src], [href]").map(element => (element.src || element.href).slice(0, 5)),
    plots: all("img").filter(image => image.naturalWidth > 0).map(image => image.alt),
    tooWide: all("html, .mcbc-scroll").filter(box => box.scrollWidth > box.clientWidth).length,
    outside: all("#outside *").map(style),
  };
  document.body.textContent = "FOUND" + JSON.stringify(found) + "END";
};
</script>"""


def open_in_browser(page, folder):
    path = folder / "page.html"
    # The page's own policy would block the probe, and would hide a name that was not escaped.
    path.write_text(re.sub("<meta http-equiv[^>]*>", "", page) + PROBE, encoding="utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [
        CHROMIUM,
        *FLAGS.split(),
        *as_root,
        f"--user-data-dir={folder}/profile",
        "--dump-dom",
        path.as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=60).stdout
    return json.loads(html.unescape(re.search("FOUND(.*)END", dom)[1]))


def test_the_largest_report_with_awkward_names_shows_everything_offline(tmp_path):
    names = examples.AWKWARD_NAMES
    classifiers = ["xgboost", "knn", "logistic"]
    report = examples.comparison(examples.ALL_METHODS, classifiers, names, failing=["adasyn"], fold_count=2)
    columns = ColumnFacts({"x" * 500: "number"}, dict.fromkeys(names, "constant"))
    report = replace(report, label=names[0], columns=columns, settings={"labelCol": names[0]}, notes=names)
    found = open_in_browser(report.html(), tmp_path)

    assert found["plots"] == [
        "Gain over no resampling",
        "Gain over each baseline",
        "Precision and recall",
        "Calibration",
        "Confusion matrices",
        "Elbow",
        "The method in two dimensions",
    ]
    assert set(found["addresses"]) == {"data:"}
    assert found["scripts"] == 1
    assert found["tooWide"] == 0
    first = report.summary.iloc[0]
    for expected in [
        " ".join(report.verdict.split()),
        f"{first['average_precision_low']:.3f} to {first['average_precision_high']:.3f}",
        "adasyn with knn failed in 2 of 2 folds: -1 is <b>no</b> count",
        "chargeback alone nearly gives the label away.",
        "Columns dropped",
        f'"{names[0]}"',
    ]:
        assert expected in found["text"]


def test_a_notebook_fragment_leaves_the_rest_of_the_notebook_alone(tmp_path):
    notebook = (
        '<!doctype html><meta charset="utf-8"><div id="outside" style="width: 400px"><h1>a</h1><h2>b</h2>'
        "<ul><li>c</ul><figure><small>d</small></figure><dl><dt>e<dd>f</dl><table><tr><th>g<td>h</table></div>"
    )
    alone = open_in_browser(notebook, tmp_path)
    beside = open_in_browser(notebook + examples.model_summary()._repr_html_(), tmp_path)
    assert beside["outside"] == alone["outside"]
    assert len(beside["plots"]) == 5
