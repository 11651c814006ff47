"""Frames, as the Parquet files that the program reads.

A flow without `columns` takes its types from its first frame. So a type that only reflects the values at hand is
widened, and one that would be stored with another meaning is refused.
"""

import functools
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime, time
from decimal import Decimal
from numbers import Number, Real
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from . import _arguments
from ._child import logger
from ._errors import DataError
from ._results import Planned

_MOST_DIGITS = 38
_SPARE_SCALE = 9
_EXACT_IN_A_FLOAT = 2**53
_KNOWN_EXTENSIONS = ("arrow.uuid", "arrow.json")
_MISREAD_FROM_DUCKDB = ("TIME WITH TIME ZONE", "UHUGEINT", "BIT")
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
_ARROW_REFUSALS = (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError)


class _ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class _LazyFrame(Protocol):
    def collect(self) -> Any: ...


Frame = _ArrowStream | _LazyFrame
"""A pandas or Polars frame, a Polars LazyFrame, an Arrow table or reader, or a DuckDB relation."""

Input = _arguments.Path | Frame


@contextmanager
def as_files(inputs: Sequence[Input], planned: Callable[[], Planned]) -> Iterator[list[str]]:
    """A path for each input. Those of frames last until the block ends."""
    first_types = _FirstTypes(planned)
    with ExitStack() as files:
        yield [
            _arguments.path(given) if isinstance(given, str | os.PathLike) else _write(given, files, first_types)
            for given in inputs
        ]


class _FirstTypes:
    """The types that a call's frames will give the columns which have none yet."""

    def __init__(self, planned: Callable[[], Planned]) -> None:
        self._planned = functools.cache(planned)  # it calls the program, so it is asked last
        self._types: dict[str, Any] = {}

    def in_flow(self, name: str) -> str | None:
        types = {known.lower(): kind for known, kind in self._planned().input.items()}
        return types.get(name.strip().lower())

    def is_open(self, name: str) -> bool:
        return self._planned().on_new_column == "add" and self.in_flow(name) is None

    def settle(self, name: str, column: Any, library: str) -> Any:
        if name in self._types:
            return pa.nulls(len(column), self._types[name]) if _is_untyped(column, library) else column
        if len(column) == 0:
            return column
        self._types[name] = column.type
        if _is_untyped(column, library) and self.is_open(name):
            raise DataError(
                f'the column "{name}" has no value, so its first frame does not tell its type',
                "list the types under `columns` in the spec, or give the column a type in the frame",
            )
        if library == "pandas" and _may_be_integers(column) and self.is_open(name):
            logger.warning('the column "%s" becomes a double; if it holds integers, give it the dtype Int64', name)
        return column


def _write(frame: Frame, files: ExitStack, first_types: _FirstTypes) -> str:
    # Messages name the file. A snapshot's version can come from its name or its folder's, so those have no digits.
    folder = os.path.join(files.enter_context(tempfile.TemporaryDirectory(prefix="scd2c-")), "frame")
    os.mkdir(folder)
    try:
        library, table = _to_arrow(frame)
        # Arrow keeps the index of a filtered pandas frame, and hands it on to the other libraries.
        table = table.drop_columns(list(filter(_UNNAMED_INDEX.fullmatch, table.column_names)))
        columns = [
            first_types.settle(name, _fit(name, column, library, first_types), library)
            for name, column in zip(table.column_names, table.columns, strict=True)
        ]
        path = os.path.join(folder, f"{library}.parquet")
        pq.write_table(pa.table(columns, names=table.column_names), path, store_schema=False)
    except _ARROW_REFUSALS as error:
        raise DataError(f"cannot write the frame as Parquet: {error}", "cast the column to a plain type") from error
    return path


def _is_from(frame: object, library: str, name: str) -> bool:
    """A library that the caller has not imported made no frame, so none is imported here."""
    return isinstance(frame, getattr(sys.modules.get(library), name, ()))


def _to_arrow(frame: Any) -> tuple[str, pa.Table]:
    if _is_from(frame, "pandas", "DataFrame"):
        return "pandas", _from_pandas(frame)
    if _is_from(frame, "polars", "LazyFrame") or _is_from(frame, "polars", "DataFrame"):
        return "polars", _from_polars(frame.lazy().collect())
    if _is_from(frame, "duckdb", "DuckDBPyRelation"):
        return "duckdb", _from_duckdb(frame)
    try:
        reader = pa.RecordBatchReader.from_stream(frame)
    except (TypeError, pa.ArrowInvalid) as error:
        wanted = "a path, a pandas, Polars or Arrow table, or a DuckDB relation"
        raise TypeError(f"an input is {wanted}, and not {type(frame).__name__}") from error
    return "arrow", reader.read_all()


def _from_duckdb(relation: Any) -> pa.Table:
    for name, kind in zip(relation.columns, relation.types, strict=True):
        if str(kind).partition("[")[0] in _MISREAD_FROM_DUCKDB:
            raise DataError(f'the column "{name}" holds {kind}, which Arrow would misread', "cast it to VARCHAR")
    return pa.RecordBatchReader.from_stream(relation).read_all()


def _from_pandas(frame: Any) -> pa.Table:
    # An index without a name only numbers the rows.
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [(name, frame.index.get_level_values(name)) for name in levels] + list(frame.items())
    arrays = [_from_series(str(name), series) for name, series in columns]
    return pa.table(arrays, names=[str(name) for name, _ in columns])


def _from_series(name: str, series: Any) -> Any:
    try:
        return _from_objects(series) if series.dtype == object else pa.array(series, from_pandas=True)
    except _ARROW_REFUSALS as error:
        raise DataError(f'cannot read the column "{name}": {error}', "give it one type, with astype") from error


def _from_objects(series: Any) -> Any:
    """Left alone, Arrow would bend some values to fit others, such as a time to the date before it."""
    present = series.dropna().tolist()
    if present and _is_nested(present[0]):
        texts = (None if text == "null" else text for text in map(_json, series))
        return pa.ExtensionArray.from_storage(pa.json_(), pa.array(texts, pa.string()))
    try:
        column = pa.array(series, from_pandas=True)
    except OverflowError:  # Python's integers have no limit
        numbers = [Decimal(number) if isinstance(number, int) else number for number in series]
        return pa.array(numbers, pa.decimal128(_MOST_DIGITS, 0), from_pandas=True)
    if pa.types.is_string(column.type):
        return column
    sorts = set(map(_sort_of, present))
    if len(sorts) > 1 or "time with a zone" in sorts:
        raise pa.ArrowTypeError(f"it holds {' and '.join(sorted(sorts))}")
    if pa.types.is_timestamp(column.type) and any(getattr(moment, "nanosecond", 0) for moment in present):
        return pa.array(series, pa.timestamp("ns", column.type.tz), from_pandas=True)
    return column


def _sort_of(value: object) -> str:
    if isinstance(value, datetime | time):
        return ("time" if isinstance(value, time) else "datetime") + (" with a zone" if value.tzinfo else "")
    return "number" if isinstance(value, Number) and not isinstance(value, bool) else type(value).__name__


def _is_nested(value: object) -> bool:
    return bool(sys.modules["pandas"].api.types.is_list_like(value, allow_sets=False))


def _json(value: Any) -> str:
    """Arrow would give each dict the keys of all the others, so that an unchanged one could open a version."""
    pandas, numpy = sys.modules["pandas"], sys.modules["numpy"]
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{json.dumps(_arguments.text(key))}:{_json(item)}" for key, item in value.items()) + "}"
    if _is_nested(value):
        return "[" + ",".join(map(_json, value)) + "]"
    if pandas.isna(value):
        return "null"
    if isinstance(value, Real | Decimal | numpy.bool_):
        return _arguments.text(value).lower()
    if isinstance(value, _arguments.Value | numpy.datetime64):
        return json.dumps(_arguments.text(value))
    raise pa.ArrowTypeError(f"JSON has no place for a {type(value).__name__}")


def _from_polars(frame: Any) -> pa.Table:
    polars = sys.modules["polars"]
    for name, kind in frame.schema.items():
        if kind == polars.Object:  # Arrow would get the objects' addresses
            raise DataError(f'the column "{name}" holds Python objects', "turn them into text or numbers")
    # Arrow has no integers of 128 bits, so they travel as text.
    wide = [name for name, kind in frame.schema.items() if str(kind) in ("Int128", "UInt128")]
    table: pa.Table = frame.cast(dict.fromkeys(wide, polars.String)).to_arrow()
    for name in wide:
        digits = table[name]
        if (pc.max(pc.utf8_length(pc.utf8_ltrim(digits, characters="-"))).as_py() or 0) > _MOST_DIGITS:
            raise DataError(f'the column "{name}" has a number of over {_MOST_DIGITS} digits', "cast it to text")
        # The precision tells it from a Decimal, whose scale Polars has guessed.
        table = table.set_column(table.column_names.index(name), name, digits.cast(pa.decimal256(_MOST_DIGITS + 1, 0)))
    return table


def _is_untyped(column: Any, library: str) -> bool:
    """pandas makes floats of a column that has nothing in it."""
    guessed = pa.types.is_null(column.type) or (library == "pandas" and pa.types.is_float64(column.type))
    return guessed and len(column) == column.null_count


def _may_be_integers(column: Any) -> bool:
    """pandas makes floats of integers with a gap."""
    if not pa.types.is_float64(column.type) or column.null_count == 0:
        return False
    return bool(pc.all(pc.equal(pc.floor(column), column)).as_py())


def _largest(column: Any) -> Decimal:
    """The size of the value that is furthest from zero."""
    return max(Decimal(end.as_py() or 0).copy_abs() for end in (pc.min(column), pc.max(column)))


def _fit(name: str, column: Any, library: str, first_types: _FirstTypes) -> Any:
    _refuse_misread(name, column.type)
    if pa.types.is_dictionary(column.type):
        held = column.type.value_type
        held = pa.large_string() if pa.types.is_string_view(held) else held  # pyarrow cannot look views up
        column = column.cast(pa.dictionary(column.type.index_type, held)).cast(held)
    if pa.types.is_integer(column.type) and column.type.bit_width < 64:
        return column.cast(pa.int64())
    if pa.types.is_decimal(column.type):
        return _widen_decimal(name, column, library, first_types)
    if library == "pandas" and _may_be_integers(column) and _EXACT_IN_A_FLOAT <= _largest(column) < 2**64:
        raise DataError(
            f'the column "{name}" seems to hold integers that pandas has rounded to floats, since one is missing',
            "make it with the dtype Int64 from the start; if they are floats, use pyarrow.Table.from_pandas",
        )
    return column


def _refuse_misread(name: str, kind: Any) -> None:
    """Parquet has these as bare numbers or bytes, without their unit."""
    if isinstance(kind, pa.BaseExtensionType):
        misread = kind.extension_name not in _KNOWN_EXTENSIONS
    else:
        misread = pa.types.is_duration(kind) or pa.types.is_interval(kind)
    if misread:
        raise DataError(
            f'the column "{name}" holds {kind}, for which scd2c has no type',
            "turn it into a number of a unit that you choose, a time or text",
        )
    if pa.types.is_dictionary(kind):
        _refuse_misread(name, kind.value_type)
    for i in range(kind.num_fields):
        _refuse_misread(name, kind.field(i).type)


def _widen_decimal(name: str, column: Any, library: str, first_types: _FirstTypes) -> Any:
    precision, scale = column.type.precision, column.type.scale
    whole_digits = len(str(int(_largest(column))))
    # A type with no room to spare was taken from the values. Polars gives all the digits, and guesses the scale.
    guessed = precision - scale <= whole_digits or (library == "polars" and precision == _MOST_DIGITS)
    # A column of text would keep the zeros. One of decimals gets them each time, so that the same frame is skipped.
    if guessed and whole_digits + _SPARE_SCALE <= _MOST_DIGITS:
        is_decimal = (first_types.in_flow(name) or "decimal").startswith("decimal")
        scale = max(scale, _SPARE_SCALE) if is_decimal else scale
    try:
        return column.cast(pa.decimal128(_MOST_DIGITS, max(scale, 0)))
    except pa.ArrowInvalid as error:
        raise DataError(f'the column "{name}" has a number of over {_MOST_DIGITS} digits', "cast it to text") from error
