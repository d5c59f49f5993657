"""`LocalModel` gives the scores that Spark's `transform` gave when each model was saved."""

import json
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from pyspark.ml.linalg import Vectors

from mcbc_spark import LocalModel, UsageError, local
from tests.fixtures.saved_models import FOLDERS, MODELS, as_far_as_saved
from tests.fixtures.saved_stages import TIME_ZONE

STAGES = MODELS / "format-1-newest/stages"


def saved_outputs(folder):
    return json.loads((folder / "classifier.json").read_text())["outputs"]


def assert_scores(model, rows, expected, at=slice(None)):
    rare = np.array(expected["positiveProbability"])[at]
    np.testing.assert_allclose(model.predict_proba(rows), np.c_[1 - rare, rare], rtol=0, atol=1e-6)
    assert model.predict(rows).tolist() == list(expected["prediction"])[at]


@pytest.fixture(scope="module")
def model():
    return LocalModel.load(STAGES / "classifier")


@pytest.fixture(scope="module")
def table():
    return parquet.read_table(STAGES / "rows").replace_schema_metadata()


@pytest.mark.parametrize("name", ["default", "paper", "knn"])
@pytest.mark.parametrize("saved_on", FOLDERS)
def test_each_kind_of_model(saved_on, name):
    folder = MODELS / saved_on
    assert_scores(LocalModel.load(folder / name), pd.read_csv(folder / "rows.csv"), pd.read_csv(folder / f"{name}.csv"))


@pytest.mark.parametrize("saved_on", FOLDERS)
def test_every_kind_of_column(saved_on):
    folder = MODELS / saved_on / "stages"
    model, facts = LocalModel.load(folder / "classifier"), json.loads((folder / "classifier.json").read_text())["facts"]
    assert_scores(model, parquet.read_table(folder / "rows"), saved_outputs(folder))
    assert (model.threshold, model.inputTypes) == (facts["threshold"], facts["inputTypes"])
    assert as_far_as_saved(model.summary.to_dict(), facts["summary"]) == facts["summary"]


@pytest.mark.parametrize("saved_on", [name for name in FOLDERS if not name.startswith("format-1")])
def test_history_and_encodings_score_as_when_saved(saved_on):
    model, log = LocalModel.load(MODELS / saved_on / "log"), pd.read_parquet(MODELS / saved_on / "log.parquet")
    assert {one.kind for one in model._model.ensemble.encodings.added} >= {"target", "text", "time_between"}
    expected = pd.read_csv(MODELS / saved_on / "log.csv").positiveProbability
    np.testing.assert_allclose(model.predict_proba(log[-100:], history=log)[:, 1], expected, rtol=0, atol=1e-6)


def test_the_saved_scores_depend_on_every_column(model, table):
    rows, scores = table.to_pydict(), model.predict_proba(table)
    idle = [
        name for name in model.inputTypes if np.allclose(model.predict_proba(rows | {name: rows[name][::-1]}), scores)
    ]
    assert idle == []


def in_pandas(table):
    return table.to_pandas(integer_object_nulls=True)


def as_to_pandas_gives(table):
    """Vectors as objects, and timestamps on the session's clock."""
    rows = in_pandas(table)
    vectors = [Vectors.dense(one["values"]) for one in rows["embedding"]]
    return rows.assign(embedding=vectors, paid_at=rows["paid_at"].dt.tz_convert(TIME_ZONE).dt.tz_localize(None))


def as_json_gives(table):
    def plain(value):
        return value.isoformat() if isinstance(value, date) else float(value)

    rows = [row | {"embedding": row["embedding"]["values"]} for row in table.to_pylist()]
    # One of these levels has more digits than a double holds.
    return [json.loads(json.dumps(row, default=plain)) | {"as_decimal": row["as_decimal"]} for row in rows]


FORMS = {
    "record batch": lambda table: table.to_batches()[0],
    "chunks": lambda table: pa.concat_tables([table.slice(0, 5), table.slice(5)]),
    "pandas": in_pandas,
    "pandas categories": lambda table: in_pandas(table).astype({"as_text": "category"}).rename(index=str),
    "toPandas": as_to_pandas_gives,
    "other spelling": lambda table: in_pandas(table).rename(columns=str.upper).iloc[:, ::-1],
    "dict of lists": lambda table: table.to_pydict(),
    "list of dicts": lambda table: table.to_pylist(),
    "nulls left out": lambda table: [{k: v for k, v in row.items() if v is not None} for row in table.to_pylist()],
    "JSON": as_json_gives,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_rows(model, table, form):
    assert_scores(model, FORMS[form](table), saved_outputs(STAGES))


def test_a_dict_is_one_row(model, table):
    expected = saved_outputs(STAGES)
    for at, row in enumerate(as_json_gives(table)):
        assert_scores(model, row, expected, slice(at, at + 1))


def test_many_batches(model, table, monkeypatch):
    monkeypatch.setattr(local, "_BATCH_VALUES", 100)
    assert_scores(model, table, saved_outputs(STAGES))


def test_a_sparse_vector_is_its_dense_one(model, table):
    row, struct = table.to_pylist()[0], {"type": 0, "size": 2, "indices": [0], "values": [2.5]}
    vectors = [[2.5, 0.0], Vectors.sparse(2, [0], [2.5]), struct, [0.0, 2.5]]
    dense, *sparse, other = model.predict_proba([row | {"embedding": one} for one in vectors])[:, 1]
    assert sparse == [dense, dense]
    assert other != dense


def test_no_rows_give_no_scores(model, table):
    for rows in ([], table.slice(0, 0), in_pandas(table).head(0), table.slice(0, 0).to_pydict()):
        assert (model.predict_proba(rows).shape, model.predict(rows).shape) == ((0, 2), (0,))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"amount": ["1.5", "2"]}, "'amount' is a string, but was a double"),
        ({"amount": [1.5, "two"]}, "'amount' cannot be read as double"),
        ({"amount": [1.5]}, "differ in length"),
        ({"as_text": "ab"}, "is a list"),
        ({"as_long": [2**70, 1]}, "'as_long' cannot be read as bigint"),
        ({"paid_at": ["yesterday", None]}, "'paid_at' cannot be read as timestamp"),
        ({"paid_at": ["2026-01-05T10:00:00", "2026-01-05T10:00:00Z"]}, "'paid_at' cannot be read as timestamp"),
        ({"day": [20260105, 20260106]}, "'day' is a int64, but was a date"),
        ({"history": [[1, 2], [3]]}, "2 was expected"),
        ({"history": [["a", "b"], None]}, "'history' is a list<item: string>"),
        ({"history": [{"a": 1}, None]}, "'history' is a struct"),
        ({"AMOUNT": [1, 2]}, "have one name"),
    ],
)
def test_a_bad_column_is_named(model, table, change, message):
    with pytest.raises(UsageError, match=message):
        model.predict(table.slice(0, 2).to_pydict() | change)


def test_a_missing_column_is_named(model, table):
    with pytest.raises(UsageError, match=r"no column 'amount'.*'amuont'"):
        model.predict(in_pandas(table).rename(columns={"amount": "amuont"}))


@pytest.mark.parametrize("rows", [np.zeros((2, 3)), [[1, 2]], "rows.csv", "", None])
def test_what_is_no_table_is_refused(model, rows):
    with pytest.raises(UsageError, match="scores a pandas or Arrow table"):
        model.predict(rows)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (MODELS / "nowhere", "is not a saved MCBCClassificationModel"),
        (MODELS / "format-1-floor/resampled", "holds a mcbc_spark.ResampledClassificationModel"),
        (STAGES / "fitted_pipeline", "holds a pyspark.ml.pipeline.PipelineModel"),
        ("s3://bucket/model", "this machine's disk"),
    ],
)
def test_what_is_no_classifier_on_this_disk_is_refused(path, message):
    with pytest.raises(UsageError, match=message):
        LocalModel.load(path)


def test_it_needs_no_pyspark():
    program = """
import sys
sys.modules["pyspark"] = sys.modules["py4j"] = None
import pandas as pd
from mcbc_spark import LocalModel
for name in ("default", "knn"):
    found = LocalModel.load(name).predict_proba(pd.read_csv("rows.csv"))[:, 1]
    print(abs(found - pd.read_csv(f"{name}.csv").positiveProbability).max())
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=STAGES.parent, capture_output=True, text=True)
    assert list(map(float, done.stdout.split())) == pytest.approx([0, 0], abs=1e-6), done.stderr
