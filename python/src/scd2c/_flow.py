"""The commands on one flow."""

import dataclasses
import json
import os
import tempfile
from collections.abc import Generator, Mapping
from contextlib import closing
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq

from ._arguments import Duration, Key, Path, Value, duration, parts, path, text, values
from ._errors import Error, SchemaError, SpecError
from ._frames import Input, as_files
from ._program import Caller, has_result
from ._results import Batch, Change, LogEntry, Planned, Printed, Status, Verdict, Written, decode
from ._timeline import Timeline


class Flow:
    """A flow, with a method for each command. Their keywords are the flags that docs/commands.md describes.

    It holds no connection: each call starts the program, and a failure raises a subclass of `Error`.

    Args:
        spec: The path of a spec, or its keys as a dict. Paths in a dict are relative to the present folder.
        db: A DuckDB file or a server's URL. By default it is SCD2C_DB, or else scd2c.duckdb.
        vars: Values for the spec's variables.
        wait: How long to wait for another process that holds the flow or the file. A number counts seconds.
        memory_limit: The most memory that DuckDB may use, such as "4GB".
        progress: Whether long work prints a line to standard error now and then.
    """

    def __init__(
        self,
        spec: Path | Mapping[str, object],
        *,
        db: Path | None = None,
        vars: Mapping[str, Value] | None = None,
        wait: Duration | None = None,
        memory_limit: str | None = None,
        progress: bool = True,
    ) -> None:
        if isinstance(spec, Mapping):
            self._spec, stdin = "-", json.dumps(spec, default=_plain, ensure_ascii=False, indent=1)  # JSON is YAML
        elif os.path.isdir(path(spec)):
            raise SpecError(f"{os.fspath(spec)} is a folder", "name one spec in it, or use scd2c.Folder")
        else:
            self._spec, stdin = path(spec), ""
        self._caller = Caller(db, dict(vars or {}), wait, memory_limit, progress, stdin)

    def __repr__(self) -> str:
        return "Flow({...})" if self._spec == "-" else f"Flow({self._spec!r})"

    def run(
        self,
        *inputs: Input,
        run_id: str | None = None,
        batch_id: str | None = None,
        at: Value | None = None,
        dry_run: bool = False,
        again: bool = False,
        quarantined: bool = False,
        require_input: bool = False,
        from_start: bool = False,
        replace: bool = False,
        allow_deletes: bool = False,
        allow_empty: bool = False,
        batch_rows: int | None = None,
        transaction_rows: int | None = None,
    ) -> list[Batch]:
        """Applies each path or frame as a batch, or without any, all that is new in the spec's source.

        The list is empty if there was nothing to do. A batch that was applied before is skipped, and so is a whole run
        whose `run_id` has finished. A frame that is a snapshot needs `at`, its version.
        """
        with as_files(inputs, self._planned) as files:
            return self._caller.results(
                Batch,
                "run",
                [self._spec, *files],
                run_id=run_id,
                batch_id=batch_id,
                at=at,
                dry_run=dry_run,
                again=again,
                quarantined=quarantined,
                require_input=require_input,
                from_start=from_start,
                replace=replace,
                allow_deletes=allow_deletes,
                allow_empty=allow_empty,
                batch_rows=batch_rows,
                transaction_rows=transaction_rows,
            )

    def follow(
        self,
        *,
        batch_rows: int | None = None,
        batch_interval: Duration | None = None,
        from_start: bool = False,
        metrics: str | None = None,
    ) -> Generator[Batch, None, None]:
        """Keeps applying what comes to the spec's source, and yields each batch. Closing the generator stops it."""
        stream = self._caller.stream(
            "run",
            [self._spec],
            follow=True,
            batch_rows=batch_rows,
            batch_interval=duration(batch_interval),
            from_start=from_start,
            metrics=metrics,
        )
        with closing(stream):
            for line in stream:
                if isinstance(line, Error):
                    raise line
                if has_result("run", line):
                    yield decode(Batch, line)

    def show(
        self,
        aggregate: str | None = None,
        *,
        key: Key | None = None,
        current: bool = False,
        as_of: Value | None = None,
        known_at: Value | None = None,
        quarantine: bool = False,
    ) -> pa.Table:
        """The rows of the target, or of an aggregate. Before the first batch, the table has no columns.

        `key` is a value, or a tuple for several columns. `as_of` is a time of the history, and `known_at` the batch, or
        the time, after which to see the target.
        """
        named = [] if aggregate is None else [aggregate]
        return self._rows(
            "show", named, key=values(key), current=current, as_of=as_of, known_at=known_at, quarantine=quarantine
        )[0]

    def timeline(self, key: Key, *, known_at: Value | None = None) -> Timeline:
        """One key's versions, which a notebook draws."""
        versions, written = self._rows("show", [], key=values(parts(key)), known_at=known_at)
        if written.output is None:
            raise SchemaError("the flow has no batch yet", "run it first")
        if written.start is None or written.end is None:
            raise SpecError("a flow of scd: 1 keeps no history to draw", "show(key=...) gives the key's row")
        if len(parts(key)) < len(written.key):
            raise SpecError("a timeline is of one key", f"give a value for each of {', '.join(written.key)}")
        return Timeline(
            versions=versions, key=written.key, start=written.start, end=written.end, open_end=written.open_end
        )

    def diff(self, from_: Value, to: Value, *, key: Key | None = None) -> pa.Table:
        """The keys that were added, removed or changed between two times, with their old and new values."""
        return self._rows("diff", [], from_=from_, to=to, key=values(key))[0]

    def explain(self, key: Key) -> pa.Table:
        """A key's events and what each did. For a joined flow, the versions behind its rows."""
        return self._rows("explain", [], key=values(key))[0]

    def status(
        self,
        *,
        check: bool = False,
        max_age: Duration | None = None,
        max_wait: Duration | None = None,
        max_log: int | str | None = None,
    ) -> Status:
        """The counts, what waits and what has failed. With `check`, a problem raises `DifferenceError`."""
        limits = {"max_age": duration(max_age), "max_wait": duration(max_wait), "max_log": max_log}
        return self._caller.results(Status, "status", [self._spec], check=check, **limits)[0]

    def log(self) -> list[LogEntry]:
        """The batches that were applied, oldest first."""
        return self._caller.results(LogEntry, "log", [self._spec])

    def verify(self, *inputs: Input, source: bool = False, at: Value | None = None) -> Verdict:
        """Checks the stored tables, also against the whole feed or the source table. Raises `DifferenceError`."""
        with as_files(inputs, self._planned) as files:
            return self._caller.results(Verdict, "verify", [self._spec, *files], source=source, at=at)[0]

    def plan(self, dialect: str | None = None, *, verbose: bool = False) -> str:
        """The phases of a batch, with their tables and strategies."""
        return self._caller.results(Printed, "plan", [self._spec], dialect=dialect, verbose=verbose)[0].plan

    def sql(self, dialect: str | None = None, *, part: str | None = None, split: bool = False) -> str:
        """The script that the command `compile` prints. `part` is "setup" or "batch"."""
        return self._caller.results(Printed, "compile", [self._spec], dialect=dialect, part=part, split=split)[0].sql

    def export_dbt(self, *, warn_after: Duration | None = None, error_after: Duration | None = None) -> str:
        """The YAML that declares the flow's tables to dbt as sources, with freshness and tests."""
        limits = {"warn_after": duration(warn_after), "error_after": duration(error_after)}
        return self._caller.results(Printed, "export", ["dbt", self._spec], **limits)[0].sources

    def undo(self, *batches: int, yes: bool = False) -> Change:
        """Takes batches back, by their numbers, and keeps all the others. It acts only with `yes`."""
        return self._change("undo", yes, batch=list(batches))

    def migrate(self, *, rename: Mapping[str, str] | None = None, yes: bool = False) -> Change:
        """Brings the stored flow in line with a changed spec. `rename` maps old to new. It acts only with `yes`."""
        return self._change("migrate", yes, rename=[values(f"{old}={new}") for old, new in (rename or {}).items()])

    def adopt(
        self,
        table: str,
        *,
        start: str | None = None,
        end: str | None = None,
        open_end: Value | None = None,
        inclusive_ends: bool | None = None,
        surrogate_key: str | None = None,
        deleted: str | None = None,
        ignore: str | None = None,
        yes: bool = False,
    ) -> Change:
        """Starts the flow from a history that another tool made. It acts only with `yes`."""
        return self._change(
            "adopt",
            yes,
            table=table,
            start=start,
            end=end,
            open_end=open_end,
            inclusive_ends=None if inclusive_ends is None else text(inclusive_ends),
            surrogate_key=surrogate_key,
            deleted=deleted,
            ignore=ignore,
        )

    def forget(self, *keys: Key, yes: bool = False) -> Change:
        """Erases keys, and drops their later events. A key of several columns is a tuple. It acts only with `yes`."""
        return self._change("forget", yes, key=[values(key) for key in keys])

    def compact(self, before: Key, *, yes: bool = False) -> Change:
        """Drops what only events older than a sequence value could need. It acts only with `yes`."""
        return self._change("compact", yes, before=values(before))

    def reset(self, *, all: bool = False, yes: bool = False) -> Change:
        """Drops the flow's tables, and with `all` its record of forgotten keys. It acts only with `yes`."""
        return self._change("reset", yes, all=all)

    def _change(self, command: str, yes: bool, **options: object) -> Change:
        return self._caller.results(Change, command, [self._spec], yes=yes, **options)[0]

    def _rows(self, command: str, arguments: list[str], **options: object) -> tuple[pa.Table, Written]:
        with tempfile.TemporaryDirectory(prefix="scd2c-") as folder:
            file = os.path.join(folder, "rows.parquet")
            words = [self._spec, *arguments]
            written = self._caller.results(Written, command, words, format="parquet", output=file, **options)[0]
            if written.output is None:
                return pa.table({}), written
            with pq.ParquetFile(file) as rows:
                return rows.read(), written

    def _planned(self) -> Planned:
        # Unless a database is named, plan looks no further than a spec with columns, and misses those added since.
        caller = dataclasses.replace(self._caller, db=self._caller.db or os.environ.get("SCD2C_DB") or "scd2c.duckdb")
        try:
            return caller.results(Planned, "plan", [self._spec])[0]
        except SpecError as error:
            if error.code != "no-columns":
                raise
            return Planned()


def _plain(value: object) -> object:
    """What JSON lacks, as a spec would have it."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, timedelta):
        return duration(value)
    if isinstance(value, os.PathLike | Value):
        return text(value)
    raise TypeError(f"a spec cannot hold a {type(value).__name__}")
