"""A damaged model is refused, or scores as before. One from a newer release says so."""

import pickle
import shutil

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from mcbc_spark import LocalModel, MCBCClassificationModel, ResampledClassificationModel, UsageError
from tests.fixtures.saved_models import read_rows
from tests.saved.damage import DAMAGES, FORMATS, SAVED, behaviour, every_kind_saved, fuzz, parts_of, rewrite

CHECKS_PAGES = not pa.__version__.startswith("14.")


@pytest.fixture
def rows(spark):
    return read_rows(spark, SAVED / "rows.csv")


def copy_of(saved, folder):
    return shutil.copytree(saved, folder / "model", ignore=shutil.ignore_patterns("*.crc"))


def failures(results):
    return [result for result in results if result[-1] not in ("refused", "same")]


def test_each_kind_of_damage_without_spark():
    saved = [(LocalModel, at / name) for at in FORMATS for name in ("default", "paper", "knn")]
    if not CHECKS_PAGES:  # Then nothing vouches for the values of KNN's rows in format 1.
        saved.remove((LocalModel, FORMATS[0] / "knn"))
    results = list(fuzz(pd.read_csv(SAVED / "rows.csv"), saved, DAMAGES, range(400)))
    assert failures(results) == []
    assert {damage for *_, damage, found in results if found == "refused"} == {one.__name__ for one in DAMAGES}


def test_each_kind_of_damage(rows):
    saved = [(MCBCClassificationModel, SAVED / "default"), (MCBCClassificationModel, SAVED / "knn")]
    saved.append((ResampledClassificationModel, SAVED / "resampled"))
    assert failures(fuzz(rows, saved, DAMAGES, range(len(DAMAGES)))) == []


@pytest.mark.platform
def test_every_kind_of_stage_survives_pickling_and_refuses_damage(rows, tmp_path):
    saved = every_kind_saved(rows, tmp_path)
    for stage in (kind.load(str(folder)) for kind, folder in saved if kind is not ResampledClassificationModel):
        assert behaviour(pickle.loads(pickle.dumps(stage)), rows) == behaviour(stage, rows)
    assert failures(fuzz(rows, saved, DAMAGES, range(100, 180))) == []


def with_a_flipped_bit(folder, column):
    (part,) = (part for part in parts_of(folder) if part.suffix == ".parquet")
    group = parquet.read_metadata(part).row_group(0)
    (chunk,) = (group.column(at) for at in range(group.num_columns) if group.column(at).path_in_schema == column)
    content = bytearray(part.read_bytes())
    content[chunk.data_page_offset + chunk.total_compressed_size - 2] ^= 4
    part.write_bytes(content)
    return str(folder)


@pytest.mark.parametrize(
    ("kind", "name", "column"),
    [
        (MCBCClassificationModel, "knn", "key"),
        (ResampledClassificationModel, "resampled", "interceptVector.values.list.element"),
    ],
)
def test_a_flipped_bit_in_a_parquet_value_is_refused(spark, tmp_path, kind, name, column):
    with pytest.raises(UsageError, match="damaged"):
        kind.load(with_a_flipped_bit(copy_of(FORMATS[0] / name, tmp_path), column))


@pytest.mark.parametrize("saved", FORMATS if CHECKS_PAGES else FORMATS[1:], ids=lambda path: path.name)
def test_local_model_refuses_a_flipped_bit_too(tmp_path, saved):
    with pytest.raises(UsageError, match="damaged"):
        LocalModel.load(with_a_flipped_bit(copy_of(saved / "knn", tmp_path), "key"))


@pytest.mark.parametrize(
    ("part", "old", "new", "message"),
    [
        ("metadata", '"formatVersion":2', '"formatVersion":99', "newer mcbc-spark: it has format 99"),
        ("metadata", '"threshold":0.', '"threshold":0.9', "damaged"),
        ("metadata", '"state"', "", "damaged"),
        ("learners/0", '"split_conditions":[', '"split_conditions":[1', "damaged"),
        ("learners/0", None, None, "damaged"),
    ],
)
def test_a_damaged_or_newer_model_gets_a_clear_error(tmp_path, part, old, new, message):
    folder = copy_of(SAVED / "default", tmp_path)
    (file,) = (folder / part).glob("part-*")
    file.write_text(file.read_text().replace(old, new)) if old else file.unlink()
    with pytest.raises(UsageError, match=message):
        LocalModel.load(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state["schema"]["columns"][0].update(kind="image"), "newer mcbc-spark: it has the kind 'image'"),
        (lambda state: state["ensemble"]["members"][0]["predictor"].update(kind="forest"), "newer .* kind 'forest'"),
        (lambda state: state["labels"].update(order=[]), "newer mcbc-spark: it has the field 'order'"),
        (lambda state: state["ensemble"].update(threshold="high"), "damaged .*threshold.* str in place of a float"),
    ],
)
def test_what_is_unknown_under_a_matching_checksum_is_refused_before_any_row_is_scored(tmp_path, change, message):
    folder = copy_of(SAVED / "default", tmp_path)
    rewrite(folder, lambda metadata: change(metadata["state"]), matching_checksum=True)
    with pytest.raises(UsageError, match=message):
        LocalModel.load(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda metadata: metadata.update(formatVersion=3), "format 3"),
        (lambda metadata: metadata["paramMap"].update(imageCols=["photo"]), "the Param 'imageCols'"),
    ],
)
def test_sparks_loader_knows_a_newer_model_too(spark, tmp_path, change, message):
    rewrite(folder := copy_of(SAVED / "default", tmp_path), change, matching_checksum=True)
    with pytest.raises(UsageError, match=f"newer mcbc-spark: it has {message}"):
        MCBCClassificationModel.load(str(folder))


def test_a_spark_ml_model_loads_from_a_path_with_brackets(spark, tmp_path):
    folder = copy_of(SAVED / "resampled", tmp_path / "run [1] 5%")
    assert ResampledClassificationModel.load(str(folder)).classifierModel.numFeatures == 3
