"""The building blocks of the saved format. Each writes a value as JSON, and checks it when it reads it back."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcbc_spark.core.saved.folder import Folder, NewerFormat


@dataclass(frozen=True)
class Field:
    """What is too large for JSON goes into the folder."""

    write: Callable[[Any, Folder], Any]
    read: Callable[[Any, Folder], Any]


def _checked(saved: Any, *kinds: type) -> Any:
    if not isinstance(saved, kinds):
        raise TypeError(f"a {type(saved).__name__} in place of a {kinds[0].__name__}")
    return saved


def plain(*kinds: type) -> Field:
    return Field(
        lambda value, _: value.item() if isinstance(value, np.generic) else value,
        lambda saved, _: _checked(saved, *kinds),
    )


TEXT, WHOLE, NUMBER, FLAG = plain(str), plain(int), plain(float, int), plain(bool)
LABEL_VALUE, ANY_JSON = plain(str, float, int), plain(object)


def array(dtype: type, columns: int | None = None) -> Field:
    """Nested lists. `columns` gives the shape of a matrix that may have no rows."""

    def read(saved: Any, _: Folder) -> np.ndarray:
        found = np.array(_checked(saved, list))
        if found.dtype.kind not in "if":
            raise TypeError("an array of something else than numbers")
        return found.astype(dtype).reshape((-1, columns) if columns else found.shape)

    return Field(lambda value, _: value.tolist(), read)


def packed(dtype: str) -> Field:
    """An array that may be large: its shape, and its little-endian bytes, compressed and in Base64."""

    def write(value: np.ndarray, _: Folder) -> dict[str, Any]:
        return {
            "shape": list(value.shape),
            "bytes": b64encode(zlib.compress(value.astype(dtype).tobytes(), 1)).decode(),
        }

    def read(saved: Any, _: Folder) -> np.ndarray:
        return np.frombuffer(zlib.decompress(b64decode(saved["bytes"])), dtype).reshape(saved["shape"])

    return Field(write, read)


def optional(field: Field) -> Field:
    return Field(
        lambda value, folder: None if value is None else field.write(value, folder),
        lambda saved, folder: None if saved is None else field.read(saved, folder),
    )


def list_of(item: Field, *, numbered_folders: bool = False) -> Field:
    def each(convert: Callable[[Any, Folder], Any], items: Any, folder: Folder) -> list[Any]:
        return [convert(one, folder / str(at) if numbered_folders else folder) for at, one in enumerate(items)]

    return Field(
        lambda value, f: each(item.write, value, f), lambda saved, f: each(item.read, _checked(saved, list), f)
    )


def by_name(item: Field) -> Field:
    return Field(
        lambda value, folder: {name: item.write(one, folder) for name, one in value.items()},
        lambda saved, folder: {name: item.read(one, folder) for name, one in _checked(saved, dict).items()},
    )


def in_folder(name: str, field: Field) -> Field:
    return Field(lambda value, f: field.write(value, f / name), lambda saved, f: field.read(saved, f / name))


def record(build: Callable[..., Any], /, **fields: Field | tuple[str, Field]) -> Field:
    """A JSON object. A keyword is a name in the file, which never changes. A pair gives the attribute behind it."""
    pairs = {name: field if isinstance(field, tuple) else (name, field) for name, field in fields.items()}

    def write(value: Any, folder: Folder) -> dict[str, Any]:
        get = dict.get if isinstance(value, dict) else getattr
        return {name: field.write(get(value, attribute), folder) for name, (attribute, field) in pairs.items()}

    def read(saved: Any, folder: Folder) -> Any:
        if unknown := _checked(saved, dict).keys() - pairs.keys():
            raise NewerFormat(f"the field {min(unknown)!r}")
        values = {}
        for name, (attribute, field) in pairs.items():
            try:
                values[attribute] = field.read(saved[name], folder)
            except TypeError as error:
                raise TypeError(f"{name}: {error}") from None
        return build(**values)

    return Field(write, read)


def by_kind(**kinds: Field) -> Field:
    """One of several records, named by its `kind`. A later release adds kinds without changing the others."""

    def read(saved: Any, folder: Folder) -> Any:
        if (kind := _checked(_checked(saved, dict)["kind"], str)) not in kinds:
            raise NewerFormat(f"the kind {kind!r}")
        return kinds[kind].read({name: value for name, value in saved.items() if name != "kind"}, folder)

    return Field(lambda value, folder: {"kind": value.kind} | kinds[value.kind].write(value, folder), read)
