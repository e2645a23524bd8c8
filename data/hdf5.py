"""pandas' HDF5 stores, read without running anything that is in them.

pandas pickles columns of text and some attributes, and unpickles them as it reads. Here a pickle is
only taken apart: whatever it names is replaced by an inert record of its arguments.
"""

import datetime
import io
import pickle
from typing import Any

import h5py
import hdf5plugin  # noqa: F401  (registers the compressors that pandas offers)
import numpy as np
import polars as pl

from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.files import File

_MODULES = ("numpy", "pandas", "datetime", "pytz", "dateutil", "zoneinfo", "_codecs", "copyreg")


class _Inert:
    name = ""
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any):
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Dismantler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Inert]:
        if module.partition(".")[0] not in _MODULES:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return type(name, (_Inert,), {"name": name})


def _unpickled(content: bytes) -> Any:
    return _Dismantler(io.BytesIO(content)).load()


def _text(value: Any) -> str | None:
    """One value of a pickled column."""
    if not isinstance(value, _Inert):
        return None if value is None else str(value)
    first = value.arguments[0] if value.arguments else None
    if value.name == "scalar" and isinstance(first, _Inert):
        kind = np.dtype(str(first.arguments[0]))
        return str(np.frombuffer(value.arguments[1], kind)[0]) if kind.kind in "biufU" else None
    if value.name in ("date", "datetime") and isinstance(first, bytes):
        return str(getattr(datetime, value.name)(first))
    return str(np.datetime64(first, "ns")) if value.name == "_unpickle_timestamp" else None


def read_store(file: File, rows: bool = True) -> dict[str, pl.DataFrame]:
    """The store's data frames by key, in either of pandas' two formats; or only their columns."""
    tables = {}

    def visit(name: str, node: Any) -> None:
        kind = node.attrs.get("pandas_type")
        if kind in (b"frame", b"frame_table"):
            read = _fixed if kind == b"frame" else _table
            tables[name] = pl.DataFrame(read(node, rows))

    try:
        with file.open() as stream, h5py.File(stream) as store:
            store.visititems(visit)
    except pickle.UnpicklingError as error:
        raise PitchMambaError(f"{file}: refused, since {error}.") from error
    except Exception as error:  # damage shows in any way, in HDF5 and in a pickle alike
        raise PitchMambaError(f"{file}: truncated, or not a store that pandas wrote.") from error
    return tables


def _member(group: Any, name: str) -> Any:
    """Links and external storage would read other files."""
    if not isinstance(group.get(name, getlink=True), h5py.HardLink):
        raise ValueError(name)
    if group[name].external or group[name].is_virtual:
        raise ValueError(name)
    return group[name]


def _fixed(group: Any, rows: bool) -> list[pl.Series]:
    columns = []
    for number in range(group.attrs["nblocks"]):
        names, block = (_member(group, f"block{number}_{part}") for part in ("items", "values"))
        if not rows or "shape" in block.attrs:  # which marks a block without rows
            values = np.empty((0, len(names)))
        elif block.attrs.get("PSEUDOATOM") == b"object":
            texts = [_text(value) for value in _unpickled(block[0].tobytes()).state[-1]]
            values = np.array(texts, object).reshape(-1, len(names))
        else:
            values = block[()].reshape(-1, len(names))
        kind = block.attrs.get("value_type", b"")
        columns += [_series(n.decode(), v, kind) for n, v in zip(names, values.T, strict=True)]
    return columns


def _table(group: Any, rows: bool) -> list[pl.Series]:
    table = _member(group, "table")
    columns, records = [], table[: None if rows else 0]
    for field in records.dtype.names[1:]:
        names = _unpickled(table.attrs[f"{field}_kind"])
        values, kind = records[field].reshape(-1, len(names)), table.attrs[f"{field}_dtype"]
        if table.attrs.get(f"{field}_meta") == b"category":
            categories = _member(group, f"meta/{field}/meta/table")["values"]
            values = np.where(values >= 0, categories.astype("S")[values], b"")
        columns += [_series(str(n), v, kind) for n, v in zip(names, values.T, strict=True)]
    return columns


def _series(name: str, values: Any, kind: bytes) -> pl.Series:
    if kind.startswith(b"datetime64"):
        unit = kind.decode().partition("[")[2].rstrip("]").partition(",")[0] or "ns"
        values = values.view(f"datetime64[{unit}]").astype("datetime64[us]")
    if values.dtype.kind in "SO":
        texts = np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values
        return pl.Series(name, texts.tolist(), pl.String)
    return pl.Series(name, values)
