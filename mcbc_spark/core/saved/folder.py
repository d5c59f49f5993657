"""A saved stage's folder: its one line of metadata, its larger parts, and their checksums."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, Self

from mcbc_spark import __version__
from mcbc_spark.core.data.rows import Rows
from mcbc_spark.core.saved import format1
from mcbc_spark.errors import UsageError, first_line

FORMAT_VERSION = 2
_CONTENT = ("paramMap", "defaultParamMap", "stages", "state")


class NewerFormat(Exception):
    """Something in the file that this release does not know."""


@dataclass(frozen=True)
class Folder(ABC):
    """Reading needs no Spark. Only Spark's folder can also write, and hold Spark's own stages."""

    path: str

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=f"{self.path.rstrip('/')}/{name}")

    @abstractmethod
    def read_line(self) -> str: ...

    @abstractmethod
    def read_references(self) -> Rows:
        """KNN's rows: `key`, `point`, `label` and `weight`."""

    def read_spark_model(self, class_name: str) -> Any:
        raise UsageError(f"{self.path} holds a Spark ML model, which needs Spark. Score with `transform`.")

    def write_line(self, line: str) -> None:
        raise NotImplementedError

    def write_references(self, rows: Rows) -> None:
        raise NotImplementedError

    def write_spark_model(self, predictor: Any) -> str:
        raise NotImplementedError


def checksum(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def write_metadata(folder: Folder, class_name: str, uid: str, spark_version: str, content: dict[str, Any]) -> None:
    """The names at the top are those that Spark's `Pipeline` looks for."""
    metadata = {
        "class": class_name,
        "uid": uid,
        "timestamp": round(time.time() * 1000),
        "sparkVersion": spark_version,
        "mcbcSparkVersion": __version__,
        "formatVersion": FORMAT_VERSION,
        "checksum": checksum(_json({part: content[part] for part in _CONTENT})),
    }
    (folder / "metadata").write_line(_json(metadata | content))


def read_metadata(folder: Folder, class_name: str) -> dict[str, Any]:
    """Checked, and in the present format whichever it was saved in."""
    metadata = json.loads((folder / "metadata").read_line())
    if "formatVersion" not in metadata:  # one of Spark's own stages, such as a Pipeline
        raise UsageError(f"{folder.path} holds a {metadata['class']}. Load it with that class.")
    if metadata["formatVersion"] > FORMAT_VERSION:
        raise NewerFormat(f"format {metadata['formatVersion']}, of version {metadata.get('mcbcSparkVersion')}")
    if checksum(_json({part: metadata[part] for part in _CONTENT})) != metadata["checksum"]:
        raise ValueError("its metadata does not match its checksum")
    if metadata["formatVersion"] == 1:
        metadata = format1.migrate(metadata)
    if metadata["class"] != class_name:
        raise UsageError(f"{folder.path} holds a {metadata['class']}. Load it with that class.")
    return metadata


@contextmanager
def loading(path: str, what: str) -> Iterator[None]:
    """Damage can raise anything, in Spark's readers or in ours."""
    try:
        yield
    except UsageError:
        raise
    except NewerFormat as unknown:
        raise UsageError(
            f"{path} was saved by a newer mcbc-spark: it has {unknown}. Upgrade this one, which is {__version__}."
        ) from None
    except Exception as error:
        raise UsageError(
            f"{path} is not a saved {what}, or it is damaged ({first_line(error)}). "
            "Check the path, copy the whole folder again, or save the model again."
        ) from error


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
