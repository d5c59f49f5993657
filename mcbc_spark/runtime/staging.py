"""Output that appears whole or not at all, on any file system that Spark writes."""

import json
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from mcbc_spark.errors import UsageError
from mcbc_spark.runtime.jobs import is_connect

# Lists the files of a folder that we wrote. Readers skip names that start with an underscore.
MANIFEST = "_mcbc_spark_files"
_SYSTEM_LITTER = (".crc", ".DS_Store", "Thumbs.db")


class LocalStorage:
    """This machine's files."""

    def resolve(self, path: str) -> str:
        return Path(path.removeprefix("file:")).resolve().as_posix()

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def files(self, folder: str) -> Iterator[str]:
        """Every file below the folder, relative to it."""
        return (p.relative_to(folder).as_posix() for p in Path(folder).rglob("*") if not p.is_dir())

    def read(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def write(self, path: str, content: bytes, then_files: Sequence[str] = ()) -> None:
        with open(path, "wb") as target:
            target.write(content)
            for part in then_files:
                with open(part, "rb") as source:
                    shutil.copyfileobj(source, target)

    def make_folder(self, path: str) -> None:
        os.makedirs(path)

    def rename(self, source: str, target: str) -> None:
        os.rename(source, target)

    def delete(self, folder: str) -> None:
        shutil.rmtree(folder, ignore_errors=True)


class HadoopStorage:
    """Any other file system, through the driver's JVM."""

    def __init__(self, hadoop: Any, file_system: Any) -> None:
        self._hadoop, self._fs, self._path = hadoop, file_system, hadoop.fs.Path

    def resolve(self, path: str) -> str:
        return self._fs.makeQualified(self._path(path)).toString()

    def exists(self, path: str) -> bool:
        return self._fs.exists(self._path(path))

    def is_folder(self, path: str) -> bool:
        return self._fs.isDirectory(self._path(path))

    def files(self, folder: str) -> Iterator[str]:
        for status in self._fs.listStatus(self._path(folder)):
            name = status.getPath().getName()
            if status.isDirectory():
                yield from (f"{name}/{inner}" for inner in self.files(f"{folder}/{name}"))
            else:
                yield name

    def read(self, path: str) -> bytes:
        with closing(self._fs.open(self._path(path))) as source:
            return bytes(self._hadoop.io.IOUtils.readFullyToByteArray(source))

    def write(self, path: str, content: bytes, then_files: Sequence[str] = ()) -> None:
        with closing(self._fs.create(self._path(path))) as target:
            target.write(bytearray(content))
            for part in then_files:
                with closing(self._fs.open(self._path(part))) as source:
                    self._hadoop.io.IOUtils.copyBytes(source, target, 1 << 20, False)

    def make_folder(self, path: str) -> None:
        self._fs.mkdirs(self._path(path))

    def rename(self, source: str, target: str) -> None:
        if not self._fs.rename(self._path(source), self._path(target)):
            raise OSError(f"The file system refused to rename {source} to {target}.")

    def delete(self, folder: str) -> None:
        self._fs.delete(self._path(folder), True)


Storage = LocalStorage | HadoopStorage


def storage_of(spark: SparkSession, path: str) -> Storage | None:
    """The file system that holds the path, or None where only a Spark Connect server can reach it."""
    if is_connect(spark):
        return LocalStorage() if _server_shares(spark, path) else None
    session: Any = spark
    hadoop = session._jvm.org.apache.hadoop
    # A leading "./" keeps Hadoop from taking "run-10:30" for a URI.
    location = hadoop.fs.Path(path if ":/" in path or os.path.isabs(path) else f"./{path}")
    file_system = location.getFileSystem(session._jsparkSession.sessionState().newHadoopConf())
    is_local = file_system.getUri().getScheme() == "file"
    return LocalStorage() if is_local else HadoopStorage(hadoop, file_system)


def _server_shares(spark: SparkSession, path: str) -> bool:
    """Whether the server sees a file that we put beside the path, as on one machine or a mounted volume."""
    if ":/" in path.removeprefix("file:"):
        return False
    scheme = "file:" if path.startswith("file:") else ""
    for folder in Path(path.removeprefix("file:")).parents:
        if folder.is_dir():
            with suppress(OSError), tempfile.NamedTemporaryFile(dir=folder, prefix="mcbc-probe-") as probe:
                return spark_sees(spark, f"{scheme}{folder / Path(probe.name).name}")
            break
    return False


def literal_path(path: str) -> str:
    """The path for Spark's readers, which would take its brackets and stars for a pattern."""
    return "".join(f"\\{char}" if char in "[]{}*?" else char for char in path)


def spark_sees(spark: SparkSession, path: str) -> bool:
    try:
        return bool(spark.read.format("binaryFile").load(literal_path(path)).columns)
    except AnalysisException as error:
        if "PATH_NOT_FOUND" not in str(error):
            raise
        return False


def check_output(spark: SparkSession, path: str, *, overwrite: bool, inputs: Sequence[str] = ()) -> None:
    """Raise UsageError unless writing to the path would destroy nothing but our own earlier output."""
    if not path.strip():
        raise UsageError("The output path is empty. Name a file or folder to write.")
    storage = storage_of(spark, path)
    target = storage.resolve(path) if storage else path
    for source in inputs:
        source_storage = storage_of(spark, source)
        _refuse_overlap(path, target, source, source_storage.resolve(source) if source_storage else source)
    if storage is None:
        if spark_sees(spark, path):
            raise UsageError(
                f"{path} already exists, and Spark Connect cannot replace it safely. "
                "Choose a new path, or delete this one first."
            )
    elif storage.exists(target):
        _refuse_replacing(storage, path, target, overwrite)


def _refuse_replacing(storage: Storage, path: str, target: str, overwrite: bool) -> None:
    if storage.is_folder(target):
        if Path.cwd().resolve().is_relative_to(target):
            raise UsageError(f"The output {path} would replace the working folder. Name a new folder.")
        if not any(storage.files(target)):
            return
        if foreign := _first_foreign_file(storage, target):
            raise UsageError(
                f"{path} already exists and holds files that mcbc-spark did not write, such as {foreign!r}, "
                "so it is never overwritten. Choose another path, or remove the folder yourself."
            )
    if not overwrite:
        raise UsageError(
            f"{path} already exists. Choose another path, or replace it with --overwrite "
            "(in Python, .write().overwrite().save(path))."
        )


def _refuse_overlap(path: str, target: str, source: str, resolved_source: str) -> None:
    output, given = target.rstrip("/") + "/", resolved_source.rstrip("/") + "/"
    if output.startswith(given) or given.startswith(output):
        relation = "is" if output == given else "holds" if given.startswith(output) else "lies inside"
        raise UsageError(f"The output {path} {relation} the input {source}. Choose another output path.")


def _first_foreign_file(storage: Storage, folder: str) -> str | None:
    ours = {MANIFEST}
    if storage.exists(f"{folder}/{MANIFEST}"):
        with suppress(ValueError):  # A damaged list vouches for nothing.
            ours.update(json.loads(storage.read(f"{folder}/{MANIFEST}")))
    return next((f for f in storage.files(folder) if f not in ours and not f.endswith(_SYSTEM_LITTER)), None)


@contextmanager
def staged_output(spark: SparkSession, path: str, *, overwrite: bool, inputs: Sequence[str] = ()) -> Iterator[str]:
    """Yield a new path beside `path` to write a file or folder to, and move it there on success.

    Spark Connect cannot rename on storage that only the server reaches. There the path itself is
    yielded, and only if it is new, so nothing old is ever at risk.
    """
    check_output(spark, path, overwrite=overwrite, inputs=inputs)
    storage = storage_of(spark, path)
    if storage is None:
        yield path
        return
    target = storage.resolve(path)
    workspace = f"{target.rpartition('/')[0]}/.mcbc-partial-{uuid.uuid4().hex[:12]}"
    new, old = f"{workspace}/new", f"{workspace}/old"
    storage.make_folder(workspace)
    try:
        yield f"file:{new}" if path.startswith("file:") else new
        if storage.is_folder(new):
            storage.write(f"{new}/{MANIFEST}", json.dumps(sorted(storage.files(new))).encode())
        # Something may have appeared there while we were writing.
        check_output(spark, path, overwrite=overwrite)
        if storage.exists(target):
            storage.rename(target, old)
        storage.rename(new, target)
    except BaseException:
        if storage.exists(old) and not storage.exists(target):
            storage.rename(old, target)
        storage.delete(workspace)
        time.sleep(0.3)  # Tasks of a cancelled job can still be creating folders.
        storage.delete(workspace)
        raise
    storage.delete(workspace)
