"""What the commands answer. The fields are those of the program's JSON, which docs/commands.md describes."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

Line = Mapping[str, Any]
Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class Counts:
    """What a batch read, what it left out, and what it did to the versions."""

    events: int
    skipped: int
    quarantined: int
    too_old: int
    forgotten: int
    repeated: int
    overruled: int
    late: int
    opened: int
    closed: int
    corrected: int


@dataclass(frozen=True, kw_only=True)
class Batch(Counts):
    """One batch of a run. `batch` is its number, which `Flow.undo` takes. In a folder, `flow` is its target."""

    status: Literal["applied", "skipped", "dry-run"]
    batch: int
    batch_id: str
    source: str
    seconds: float
    version: str | None = None
    redated: int = 0
    undone: bool = False
    run_id: str | None = None
    flow: str | None = None


@dataclass(frozen=True, kw_only=True)
class LogEntry(Counts):
    """A batch as the flow's ledger has it."""

    batch: int
    time: datetime
    kind: str
    source: str
    batch_id: str
    undone: bool
    undone_by: int | None = None


@dataclass(frozen=True, kw_only=True)
class Failure:
    """Why the last run failed."""

    time: datetime
    source: str | None = None
    message: str | None = None


@dataclass(frozen=True, kw_only=True)
class Waiting:
    """Input that the flow has yet to apply. `sources` are the first few."""

    batches: int
    sources: tuple[str, ...] = ()
    since: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class AggregateStatus:
    """An aggregate's groups, and how many of them have a change that is not emitted yet."""

    name: str
    groups: int
    waiting: int


@dataclass(frozen=True, kw_only=True)
class SinkStatus:
    """How far a sink lags, and why if it fails."""

    name: str
    started: bool
    lag_batches: int
    lag_rows: int
    failure: str | None = None


@dataclass(frozen=True, kw_only=True)
class CaptureStatus:
    """The flow's place in its source's log. -1 is unknown, or no limit."""

    name: str
    behind_bytes: int
    held_bytes: int
    left_bytes: int
    position: str | None = None
    read_through: datetime | None = None
    expires_seconds: int | None = None


@dataclass(frozen=True, kw_only=True)
class Status:
    """A flow's counts, what waits and what has failed. Only a check lists `problems`."""

    target: str
    database: str
    batches: int
    events: int
    rows: int
    current_rows: int
    aux_rows: int
    log_rows: int
    quarantined: int
    last_applied: datetime | None = None
    compacted_before: tuple[str, ...] = ()
    position: str | None = None
    spec_changes: tuple[str, ...] = ()
    failure: Failure | None = None
    waiting: Waiting | None = None
    behind: Waiting | None = None
    capture: CaptureStatus | None = None
    joined_by: tuple[str, ...] = ()
    source_error: str | None = None
    unfinished_forget: bool = False
    aggregates: tuple[AggregateStatus, ...] = ()
    sinks: tuple[SinkStatus, ...] = ()
    problems: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A check that failed, with the first keys that fail it, and whether there are more."""

    problem: str
    keys: tuple[str, ...] = ()
    more: bool = False


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What `verify` found. In a folder, `flow` is the target."""

    status: Literal["ok", "failed"]
    checks: int
    findings: tuple[Finding, ...] = ()
    compacted_before: tuple[str, ...] = ()
    hint: str | None = None
    flow: str | None = None


@dataclass(frozen=True, kw_only=True)
class Change:
    """What a command did to a live flow, or without `yes` would do. `idle` says that there is nothing to do."""

    status: Literal["proposed", "applied", "idle"]
    changes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """A file of pinned SQL, or a pinned plan, that was out of date."""

    path: str
    change: Literal["updated", "removed", "missing", "differs"]
    diff: str | None = None


@dataclass(frozen=True, kw_only=True)
class Pinned:
    snapshots: tuple[Snapshot, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Printed:
    sql: str = ""
    plan: str = ""
    sources: str = ""


@dataclass(frozen=True, kw_only=True)
class Planned:
    """The types of the columns that a flow reads, and what it does with another. A flow without types takes any."""

    input: Mapping[str, str] = dataclasses.field(default_factory=dict)
    on_new_column: str = "add"


@dataclass(frozen=True, kw_only=True)
class Written:
    """A file of rows. There is none before a flow's first batch."""

    output: str | None = None
    key: tuple[str, ...] = ()
    start: str | None = None
    end: str | None = None
    open_end: str | None = None


@dataclass(frozen=True, kw_only=True)
class Draft:
    """The YAML of a spec that `init` wrote. Check its `guesses` before the first run.

    From `init_dbt` it also has the `snapshot`'s name, and in `adopt` the shell command that takes over its table.
    """

    spec: str
    output: str | None = None
    guesses: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    snapshot: str | None = None
    adopt: str | None = None


def decode(kind: type[Result], line: Line) -> Result:
    """Makes a dataclass of a line of JSON, passing over the fields that it does not have."""
    hints = get_type_hints(kind)
    return kind(**{name: _field(hint, line[name]) for name, hint in hints.items() if line.get(name) is not None})


def _field(hint: Any, value: Any) -> Any:
    if get_origin(hint) is UnionType:  # with None
        return _field(get_args(hint)[0], value)
    if get_origin(hint) is tuple:
        return tuple(_field(get_args(hint)[0], item) for item in value)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return decode(hint, value)
    if hint is datetime:  # Python 3.10 reads no Z, and a fraction only of three or six digits
        text = re.sub(r"\.\d+", lambda fraction: fraction[0].ljust(7, "0")[:7], value)
        return datetime.fromisoformat(text.replace("Z", "+00:00"))
    return value
