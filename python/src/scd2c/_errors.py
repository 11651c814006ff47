"""An exception for each kind of failure."""

import os
from dataclasses import dataclass
from typing import Any, ClassVar

from ._results import Line, decode


@dataclass(frozen=True, kw_only=True)
class Place:
    """A place in a spec or in the input. Lines and columns count from 1."""

    file: str | None = None
    line: int | None = None
    column: int | None = None


@dataclass(frozen=True, kw_only=True)
class Mistake:
    """One mistake in a spec. Its `code` stays the same between releases."""

    message: str
    hint: str | None = None
    place: Place | None = None
    code: str | None = None


class Error(Exception):
    """A call failed. Its text is the whole message, with the place and the hint.

    Attributes:
        kind: What is at fault. Each kind has a subclass.
        retryable: Whether the same call may pass later.
        message, hint, place, code: The parts of the text.
        mistakes: Each mistake of a spec.
        flow, source: The target and the input that failed, if known.
        holder_pid: The process that holds the DuckDB file.
        results: What the call answered besides, such as the batches that were applied before the failure, and stay.
        others: The failures of a folder's other flows.
    """

    kind: ClassVar[str]
    retryable: bool = False
    place: Place | None = None
    code: str | None = None
    mistakes: tuple[Mistake, ...] = ()
    flow: str | None = None
    source: str | None = None
    holder_pid: int | None = None
    results: tuple[Any, ...] = ()
    others: tuple["Error", ...] = ()

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(f"{message}\nhint: {hint}" if hint else message)
        self.message = message
        self.hint = hint


class SpecError(Error):
    """The spec or the call is wrong."""

    kind = "spec"


class DataError(Error):
    """The input is refused."""

    kind = "data"


class SchemaError(Error):
    """The stored tables, or the columns of the source, do not fit the flow."""

    kind = "schema"


class ConnectionError(Error):
    """A server or a file cannot be reached."""

    kind = "connection"


class LockError(Error):
    """Another writer holds the flow, or a process holds the DuckDB file."""

    kind = "lock"


class DifferenceError(Error):
    """`verify` or `golden` found a difference, or `status(check=True)` a problem. `results` says which."""

    kind = "difference"


class InterruptError(Error):
    """A signal from elsewhere ended the program. Ctrl-C raises KeyboardInterrupt, as always."""

    kind = "interrupted"


class InternalError(Error):
    """scd2c is at fault, or does not know what is."""

    kind = "internal"


_BY_KIND = {subclass.kind: subclass for subclass in Error.__subclasses__()}


def from_line(line: Line) -> Error:
    """The exception for the program's line about a failure."""
    error = _BY_KIND.get(line["kind"], InternalError)(line["message"], line.get("hint"))
    error.args = (line["error"],)
    error.retryable = line["retryable"]
    error.place = decode(Place, line["place"]) if "place" in line else None
    error.code = line.get("code")
    error.mistakes = tuple(decode(Mistake, mistake) for mistake in line.get("mistakes", ()))
    error.flow = line.get("flow")
    error.source = line.get("source")
    error.holder_pid = line.get("holder_pid")
    if error.holder_pid == os.getpid():
        error.retryable = False
        error.message = "this Python process has the DuckDB file open, so scd2c cannot use it"
        error.hint = "close() its connections to the file, or DETACH it, and connect again after the call"
        error.args = (f"{error.message}\nhint: {error.hint}",)
    return error
