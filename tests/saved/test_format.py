"""The present format is what the fixtures hold and what docs/format.md describes."""

import json
import re
from pathlib import Path

import pytest

from mcbc_spark.core.saved import format as saved
from mcbc_spark.core.saved.folder import FORMAT_VERSION, read_metadata
from mcbc_spark.local import _LocalFolder
from tests.fixtures.saved_models import FOLDERS, MODELS

FORMS = {
    "MCBCClassificationModel": saved.MODEL,
    "TableEncoderModel": saved.TABLE_ENCODER,
    "CorrelationPrunerModel": saved.CORRELATION_PRUNER,
    "PValueSelectorModel": saved.P_VALUE_SELECTOR,
    "MajorityClustererModel": saved.MAJORITY_CLUSTERER,
    "KNNClassificationModel": saved.KNN_CLASSIFIER,
}
KEYED_BY_DATA = {"paramMap", "defaultParamMap", "stages", "settings", "versions", "mix", "metrics", "importances"}
KEYED_BY_DATA |= {"used", "dropped", "left_out_of_distances", "types"}


class Unwritten(_LocalFolder):
    def write_line(self, line):
        assert line == self.read_line()

    def write_references(self, rows):
        pass


def fitted_stages(saved_on):
    for part in sorted((MODELS / saved_on).rglob("metadata/part-*")):
        metadata = json.loads(part.read_text())
        if (name := metadata["class"].rpartition(".")[2]) in FORMS:
            yield Unwritten(str(part.parent.parent)), name, metadata


@pytest.mark.parametrize("saved_on", FOLDERS)
def test_what_is_read_is_written_again_unchanged(saved_on):
    stages = list(fitted_stages(saved_on))
    assert {name for _, name, _ in stages} == set(FORMS)
    for folder, name, _ in stages:
        state = read_metadata(folder, f"mcbc_spark.{name}")["state"]
        written = FORMS[name].write(FORMS[name].read(state, folder), folder)
        if saved_on.startswith("format-1"):  # KNN's rows had no checksum.
            written = json.loads(re.sub(r'("rows": \d+, "checksum": )"\w+"', r"\1null", json.dumps(written)))
        assert written == state, folder.path


def field_names(value):
    if isinstance(value, dict):
        return set(value).union(*(field_names(one) for name, one in value.items() if name not in KEYED_BY_DATA))
    return set().union(*map(field_names, value)) if isinstance(value, list) else set()


def test_the_docs_name_every_field():
    page = (Path(__file__).parents[2] / "docs/format.md").read_text()
    names = field_names([metadata for *_, metadata in fitted_stages(f"format-{FORMAT_VERSION}-newest")])
    assert {"exact_digits", "longest_gap", "by_characters"} <= names
    assert names - set(re.findall(r"`(\w+)`", page)) == set()
