"""Tables as people save them, read into frames with plain column names and true numbers."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import islice
from typing import Any

import polars as pl

from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Frame, Item
from pitchmamba.data.files import File, read_json

TEXT, SHEETS = (".csv", ".tsv", ".txt"), (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET, ARROW = (".parquet", ".pq"), (".feather", ".arrow", ".ipc")
HDF5, RECORDS = (".h5", ".hdf5", ".hdf"), (".json", ".jsonl", ".ndjson")
#: Formats that may hold several tables.
BOOKS = SHEETS + HDF5
#: The line or row that a value came from, for messages.
ROW = "#row"
#: A title may come first, and the header is the first row with one of these among several names.
_IN_HEADER = {"game_id", "match_id", "period_id", "period", "team_id", "player_id", "visible_area"}
_TITLE_ROWS = 50
_DELIMITERS = ",;\t|"
_ALIASES = {
    "match_id": "game_id",
    "period": "period_id",
    "type": "type_name",
    "result": "result_name",
    "bodypart": "bodypart_name",
}
_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "nat"]
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


def plain_names(columns: Iterable[Any]) -> set[str]:
    names = {_plain(column) for column in columns}
    return names | {new for old, new in _ALIASES.items() if old in names}


def _plain(column: Any) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s.-]+", "_", str(column).strip(' "\t\r\n')).lower()


def _is_header(cells: Any) -> bool:
    return sum(map(bool, cells)) > 1 and not _IN_HEADER.isdisjoint(map(_plain, cells))


def text_header(text: str) -> tuple[int, list[str]] | None:
    """The header's line number, from 0, and its cells."""
    lines = enumerate(islice(io.StringIO(text, None), _TITLE_ROWS))
    rows = ((number, re.split(f"[{_DELIMITERS}]", line, maxsplit=999)) for number, line in lines)
    return next(((number, cells) for number, cells in rows if _is_header(cells)), None)


def read_tables(item: Item) -> dict[str, pl.DataFrame]:
    """The tables by name: one named after the file, or those of a workbook or an HDF5 store."""
    if isinstance(item, Frame):
        return {item.name.stem: tidy(item.table, item)}
    with _reading(item):
        return _read(item)


def headers(file: File) -> list[list[str]]:
    """The columns of each table in a file that is not text, without its rows where that can be had."""
    with _reading(file), file.open() as stream:
        if file.suffix in HDF5:
            from pitchmamba.data.hdf5 import read_store

            return [table.columns for table in read_store(file, rows=False).values()]
        if file.suffix in SHEETS:
            return [table.columns for table in _read_sheets(file, rows=1).values()]
        read = pl.read_parquet_schema if file.suffix in PARQUET else pl.read_ipc_schema
        return [list(read(io.BytesIO(stream.read())))]


@contextmanager
def _reading(file: File) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error, OSError) as error:
        cause = str(error).strip().splitlines()[0]
        raise PitchMambaError(f"{file}: damaged, or not such a table ({cause}).") from error


def read_table(item: Item) -> pl.DataFrame:
    return next(iter(read_tables(item).values()), pl.DataFrame({ROW: []}))


def _read(file: File) -> dict[str, pl.DataFrame]:
    if file.suffix in HDF5:
        from pitchmamba.data.hdf5 import read_store

        return {name: tidy(table, file) for name, table in read_store(file).items()}
    if file.suffix in SHEETS:
        return _read_sheets(file)
    if file.suffix in TEXT:
        return {file.name.stem: _read_text(file)}
    if file.suffix == ".json":
        records = read_json(file, list[dict[str, Any]], "a list of records")
        return {file.name.stem: tidy(_from_records(records), file)}
    content = io.BytesIO(file.read())
    if file.suffix in RECORDS:
        return {file.name.stem: tidy(pl.read_ndjson(content, infer_schema_length=None), file)}
    table = pl.read_parquet(content) if file.suffix in PARQUET else pl.read_ipc(content)
    return {file.name.stem: tidy(table, file)}


def _from_records(records: list[dict[str, Any]]) -> Any:
    import pandas as pd

    return pd.DataFrame(records)


def _read_text(file: File) -> pl.DataFrame:
    from charset_normalizer import from_bytes

    text = str(from_bytes(file.read(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best())
    if not (found := text_header(text[: 2**20])):
        raise PitchMambaError(f"{file}: no header row with columns such as period_id and team_id.")
    lines = io.StringIO(text, None)
    header = next(islice(lines, found[0], None))
    delimiter = csv.Sniffer().sniff(header, _DELIMITERS).delimiter
    content = (header + lines.read()).encode()
    return tidy(pl.read_csv(content, separator=delimiter, infer_schema=False), file, found[0] + 2)


def _read_sheets(file: File, rows: int | None = None) -> dict[str, pl.DataFrame]:
    import fastexcel

    tables = {}
    try:
        book = fastexcel.read_excel(file.read())
        for name in book.sheet_names:
            top = book.load_sheet(name, header_row=None, n_rows=_TITLE_ROWS, dtypes="string")
            if found := [n for n, row in enumerate(top.to_polars().rows()) if _is_header(row)]:
                sheet = book.load_sheet(
                    name, header_row=found[0], n_rows=rows, schema_sample_rows=None
                )
                tables[name] = tidy(sheet.to_polars(), file, found[0] + 2)
    except fastexcel.FastExcelError as error:
        raise PitchMambaError(f"{file}: damaged, or not a workbook.") from error
    return tables


def tidy(frame: Any, origin: object, first_row: int = 0) -> pl.DataFrame:
    """A pandas or polars frame with plain names, no blank rows, and nulls for missing text."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, pl.DataFrame):
        frame = frame.reset_index(
            drop=not any(frame.index.names) or bool(set(frame.index.names) & set(frame))
        )
        mixed = [c for c, kind in frame.dtypes.items() if kind.name in ("object", "category")]
        frame = pl.from_pandas(frame.astype(dict.fromkeys(mixed, "string")).rename(columns=str))
    names: dict[str, str] = {}
    for column in frame.columns:
        name = _plain(column)
        if name in names or name.rpartition("_duplicated_")[0] in names.keys() - {""}:
            raise PitchMambaError(
                f"{origin}: two columns are named {name.partition('_duplicated_')[0]}."
            )
        names[name] = column
    names |= {new: names[old] for old, new in _ALIASES.items() if old in names and new not in names}
    frame = pl.DataFrame([frame[column].alias(name) for name, column in names.items() if name])
    if frame.is_empty():
        return frame.with_row_index(ROW)
    text = pl.col(pl.String).str.strip_chars()
    frame = frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String)).fill_nan(None)
    frame = frame.with_columns(pl.when(~text.str.to_lowercase().is_in(_MISSING)).then(text))
    filled = pl.any_horizontal(pl.exclude(ROW).is_not_null())
    return frame.with_row_index(ROW, first_row).filter(filled)


def require(table: pl.DataFrame, columns: Iterable[str], what: str, origin: object) -> None:
    if missing := [column for column in columns if column not in table.columns]:
        raise PitchMambaError(f"{origin}: not {what}, since it lacks {', '.join(missing)}.")


def refuse(table: pl.DataFrame, bad: pl.Series, column: str, expected: str, origin: object) -> None:
    """Name the first bad row, if there is one."""
    if bad.any():
        row = table.filter(bad).row(0, named=True)
        found = "empty" if row[column] is None else repr(row[column])
        raise PitchMambaError(f"{origin}, row {row[ROW]}: {column} is {found}, expected {expected}")


def numbers(table: pl.DataFrame, column: str, decimal_comma: bool, origin: object) -> pl.Series:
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


def ids(table: pl.DataFrame, column: str, origin: object) -> pl.Series:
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


def flags(table: pl.DataFrame, column: str, origin: object) -> pl.Series:
    words = table[column].cast(pl.String).str.to_lowercase().str.replace(r"[.,]0+$", "")
    known = dict.fromkeys(("true", "1", "yes", "y"), True)
    known |= dict.fromkeys(("false", "0", "no", "n"), False)
    values = words.replace_strict(known, default=None, return_dtype=pl.Boolean)
    refuse(table, values.is_null() & words.is_not_null(), column, "true or false.", origin)
    return values


def kickoff(value: Any, where: object, others: Iterable[Any] = ()) -> str | None:
    """A date in any form. Where day and month could be swapped, the table's other dates must tell."""
    if value is None:
        return None
    readings = _readings(str(value))
    if len(set(readings.values())) > 1:
        known = (_readings(str(other)) for other in others if other is not None)
        possible = set(readings).intersection(*filter(None, known))
        readings = {day_first: readings[day_first] for day_first in possible}
    if len(set(readings.values())) != 1:
        raise PitchMambaError(
            f"{where}: the date {value!r} is unclear. Write the year first, as in 2018-03-01."
        )
    return next(iter(readings.values())).replace(tzinfo=None).isoformat()


@lru_cache(maxsize=2**14)  # each unclear date consults all of the table's dates
def _readings(text: str) -> dict[bool, datetime]:
    """The date with the day first, and with the month first, as far as each is possible."""
    from dateutil import parser

    if re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", text):  # a spreadsheet's count of days
        seconds = round(float(text.replace(",", ".")) * 86400)
        return dict.fromkeys((False, True), _SPREADSHEET_EPOCH + timedelta(seconds=seconds))
    if re.fullmatch(r"\d{12,13}(\.0)?", text):  # pandas writes milliseconds into JSON
        moment = datetime(1970, 1, 1) + timedelta(milliseconds=float(text))
        return dict.fromkeys((False, True), moment)
    readings, numeric = {}, re.match(r"(\d\d?)([./-])(\d\d?)[./-]\d", text)
    # No country writes the month first with dots.
    for day_first in (True,) if numeric and numeric[2] == "." else (False, True):
        with suppress(ValueError, OverflowError):
            if not numeric or int(numeric[3 if day_first else 1]) <= 12:
                readings[day_first] = parser.parse(text, dayfirst=day_first and bool(numeric))
    return readings if len(text) >= len("1/2/18") else {}


def has_decimal_commas(table: pl.DataFrame, columns: Iterable[str]) -> bool:
    return any(table[c].dtype == pl.String and table[c].str.contains(",").any() for c in columns)
