"""Frames, as the Parquet files that the program reads.

A flow without `columns` takes its types from its first frame. So a type that only reflects the values at hand is
widened, and one that would be stored with another meaning is refused.
"""

import functools
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from . import _arguments
from ._child import logger
from ._errors import DataError

_MOST_DIGITS = 38
_SPARE_SCALE = 9
_EXACT_IN_A_FLOAT = 2**53
_KNOWN_EXTENSIONS = ("arrow.uuid", "arrow.json")
_ARROW_REFUSALS = (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError)


class _ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class _LazyFrame(Protocol):
    def collect(self) -> Any: ...


Frame = _ArrowStream | _LazyFrame
"""A pandas or Polars frame, a Polars LazyFrame, an Arrow table or reader, or a DuckDB relation."""

Input = _arguments.Path | Frame


@contextmanager
def as_files(inputs: Sequence[Input], knows_types: Callable[[], bool]) -> Iterator[list[str]]:
    """A path for each input. Those of frames last until the block ends."""
    first_types = _FirstTypes(knows_types)
    with ExitStack() as files:
        yield [
            _arguments.path(given) if isinstance(given, str | os.PathLike) else _write(given, files, first_types)
            for given in inputs
        ]


class _FirstTypes:
    """The types that a call's frames will give a flow which has none yet."""

    def __init__(self, knows_types: Callable[[], bool]) -> None:
        self.knows_types = functools.cache(knows_types)  # it calls the program, so it is asked last
        self._types: dict[str, Any] = {}

    def settle(self, name: str, column: Any, library: str) -> Any:
        if len(column) == 0 and name not in self._types:
            return column
        if name in self._types:
            return self._follow(name, column)
        self._types[name] = column.type
        if _is_untyped(column, library) and not self.knows_types():
            raise DataError(
                f'the column "{name}" has no value, so the first frame does not tell its type',
                "list the types under `columns` in the spec, or give the column a type in the frame",
            )
        if library == "pandas" and _may_be_integers(column) and not self.knows_types():
            logger.warning('the column "%s" becomes a double; if it holds integers, give it the dtype Int64', name)
        return column

    def _follow(self, name: str, column: Any) -> Any:
        """The program would make text of a column whose types differ among the files of a flow's first run."""
        first, blank = self._types[name], column.null_count == len(column)
        if column.type == first or not (blank or (_is_number(first) and _is_number(column.type))):
            return column
        if self.knows_types():
            return column
        try:
            return pa.nulls(len(column), first) if blank else _cast_exactly(column, first)
        except pa.ArrowInvalid as error:
            raise DataError(
                f'the column "{name}" is {first} in the first frame, and a later one does not fit that: {error}',
                "list the types under `columns` in the spec",
            ) from error


def _write(frame: Frame, files: ExitStack, first_types: _FirstTypes) -> str:
    library, table = _to_arrow(frame)
    # Messages name the file. A snapshot's version can come from its name or its folder's, so those have no digits.
    folder = os.path.join(files.enter_context(tempfile.TemporaryDirectory(prefix="scd2c-")), "frame")
    os.mkdir(folder)
    path = os.path.join(folder, f"{library}.parquet")
    try:
        columns = [
            first_types.settle(name, _fit(name, column, library, first_types), library)
            for name, column in zip(table.column_names, table.columns, strict=True)
        ]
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
    try:
        reader = pa.RecordBatchReader.from_stream(frame)
    except (TypeError, pa.ArrowInvalid) as error:
        wanted = "a path, a pandas, Polars or Arrow table, or a DuckDB relation"
        raise TypeError(f"an input is {wanted}, and not {type(frame).__name__}") from error
    return "duckdb" if _is_from(frame, "duckdb", "DuckDBPyRelation") else "arrow", reader.read_all()


def _from_pandas(frame: Any) -> pa.Table:
    # An index without a name only numbers the rows.
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [(name, frame.index.get_level_values(name)) for name in levels] + list(frame.items())
    arrays = [_from_series(str(name), series) for name, series in columns]
    return pa.table(arrays, names=[str(name) for name, _ in columns])


def _from_series(name: str, series: Any) -> Any:
    try:
        try:
            return pa.array(series, from_pandas=True)
        except OverflowError:  # Python's integers have no limit
            numbers = [Decimal(number) if isinstance(number, int) else number for number in series]
            return pa.array(numbers, pa.decimal128(_MOST_DIGITS, 0), from_pandas=True)
    except _ARROW_REFUSALS as error:
        raise DataError(f'cannot read the column "{name}": {error}', "give it one type, with astype") from error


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


def _is_number(kind: Any) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _may_be_integers(column: Any) -> bool:
    """pandas makes floats of integers with a gap."""
    if not pa.types.is_float64(column.type) or column.null_count == 0:
        return False
    return bool(pc.all(pc.equal(pc.floor(column), column)).as_py())


def _cast_exactly(column: Any, kind: Any) -> Any:
    """Arrow's own check lets some casts round, such as that of a float to a decimal."""
    cast = column.cast(kind)
    if not cast.cast(column.type).equals(column):
        raise pa.ArrowInvalid("a value would be rounded")
    return cast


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
    # A column that has its type may be text, which would keep the zeros.
    if guessed and whole_digits + _SPARE_SCALE <= _MOST_DIGITS and not first_types.knows_types():
        scale = max(scale, _SPARE_SCALE)
    try:
        return column.cast(pa.decimal128(_MOST_DIGITS, max(scale, 0)))
    except pa.ArrowInvalid as error:
        raise DataError(f'the column "{name}" has a number of over {_MOST_DIGITS} digits', "cast it to text") from error
