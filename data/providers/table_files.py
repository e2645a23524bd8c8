"""Tables as people save them, read into frames with plain column names and true numbers."""

import csv
import io
import re
from pathlib import Path
from typing import Any

import polars as pl

from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.files import check_file

TEXT, PARQUET, HDF5 = (".csv", ".tsv", ".txt"), (".parquet", ".pq"), (".h5", ".hdf5", ".hdf")
#: The line or row that a value came from, for messages.
ROW = "#row"
_HEADER = re.compile(
    r"(game|period|team|player)[ _.-]?id\b.*[,;\t|]|[,;\t|].*(game|period|team|player)[ _.-]?id\b",
    re.I,
)
_ALIASES = {
    "match_id": "game_id",
    "period": "period_id",
    "type": "type_name",
    "result": "result_name",
    "bodypart": "bodypart_name",
}
_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"]


def read_tables(path: Path) -> dict[str, pl.DataFrame]:
    """The file's tables by name: one named after the file, or those of an HDF5 store."""
    check_file(path)
    try:
        if path.suffix.lower() in HDF5:
            import pandas as pd

            with pd.HDFStore(path, "r") as store:
                return {key.strip("/"): from_frame(store[key], path) for key in store}
        if path.suffix.lower() in PARQUET:
            return {path.stem: from_frame(pl.read_parquet(path, glob=False), path)}
        return {path.stem: _read_text(path)}
    except (pl.exceptions.PolarsError, csv.Error, RuntimeError) as error:
        cause = str(error).strip().splitlines()[0]
        raise PitchMambaError(
            f"{path}: cannot be read as a table ({cause}). Is it truncated?"
        ) from error


def _read_text(path: Path) -> pl.DataFrame:
    from charset_normalizer import from_path

    text = io.StringIO(
        str(from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()), None
    )
    for line in range(1, 50):  # past any title
        if _HEADER.search(header := text.readline()):
            delimiter = csv.Sniffer().sniff(header, ",;\t|").delimiter
            table = pl.read_csv(
                (header + text.read()).encode(), separator=delimiter, infer_schema=False
            )
            return from_frame(table, path, line + 1)
    raise PitchMambaError(
        f"{path}: no header row with SPADL's columns, such as period_id and team_id."
    )


def from_frame(frame: Any, origin: Path | str, first_row: int = 0) -> pl.DataFrame:
    """A pandas or polars frame with plain names, no blank rows, and nulls for missing text."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, pl.DataFrame):
        frame = frame.reset_index(
            drop=not any(frame.index.names) or bool(set(frame.index.names) & set(frame))
        )
        mixed = frame.select_dtypes(["object", "category"]).columns
        frame = pl.from_pandas(frame.astype(dict.fromkeys(mixed, "string")).rename(columns=str))
    names: dict[str, str] = {}
    for column in frame.columns:
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s.-]+", "_", column.strip()).lower()
        if name in names or name.rpartition("_duplicated_")[0] in names.keys() - {""}:
            raise PitchMambaError(
                f"{origin}: two columns are named {name.partition('_duplicated_')[0]}."
            )
        names[name] = column
    names |= {new: names[old] for old, new in _ALIASES.items() if old in names and new not in names}
    text = pl.col(pl.String).str.strip_chars()
    frame = frame.select(
        pl.col(column).alias(name) for name, column in names.items() if name and column[0] != "^"
    )
    frame = frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String)).fill_nan(None)
    frame = frame.with_columns(pl.when(~text.str.to_lowercase().is_in(_MISSING)).then(text))
    filled = pl.any_horizontal(pl.exclude(ROW).is_not_null())
    return frame.with_row_index(ROW, first_row).filter(filled)


def refuse(
    table: pl.DataFrame, bad: pl.Series, column: str, expected: str, origin: Path | str
) -> None:
    """Name the first bad row, if there is one."""
    if bad.any():
        row = table.filter(bad).row(0, named=True)
        found = "empty" if row[column] is None else repr(row[column])
        raise PitchMambaError(f"{origin}, row {row[ROW]}: {column} is {found}, expected {expected}")


def numbers(table: pl.DataFrame, column: str, decimal_comma: bool, origin: Path | str) -> pl.Series:
    values = table[column]
    if values.dtype == pl.String:
        mark, group = (
            (",", r"[. '\u00a0\u202f]") if decimal_comma else (r"\.", r"[, '\u00a0\u202f]")
        )
        grouped = values.str.contains(rf"^-?[1-9]\d{{0,2}}({group}\d{{3}})+({mark}\d*)?$")
        values = values.str.replace_all(group, "").zip_with(grouped, values)
        if decimal_comma:
            values = values.str.replace(r"\.", "?").str.replace(",", ".")
    values = values.cast(pl.Float64, strict=False)
    style = "a number with a decimal comma, like the coordinates." if decimal_comma else "a number."
    refuse(table, values.is_null() & table[column].is_not_null(), column, style, origin)
    return values


def ids(table: pl.DataFrame, column: str, origin: Path | str) -> pl.Series:
    """As text. A column with gaps is often saved as floats, so 17.0 is 17."""
    values = table[column]
    if values.dtype.is_float() and (values == values.round()).all():
        values = values.cast(pl.Int64)
    values = values.cast(pl.String).str.replace(r"^(\d+)[.,]0+$", "$1")
    rounded = values.str.contains(r"^\d[.,]\d+[eE]\+\d+$")
    refuse(
        table,
        rounded,
        column,
        "an id. A spreadsheet has rounded it; save the column as text.",
        origin,
    )
    return values
