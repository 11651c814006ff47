"""The commands on a folder of flows."""

import os
from collections.abc import Generator, Mapping
from contextlib import closing

from ._arguments import Duration, Path, Value, duration, path
from ._child import logger
from ._errors import DifferenceError, Error, SpecError
from ._program import Caller, has_result
from ._results import Batch, Pinned, Printed, Snapshot, Status, Verdict, decode


class Folder:
    """A folder of specs, each of which runs after those that it depends on. The keywords are those of `Flow`.

    A flow that fails stops no other. When all have ended the first failure is raised, with the rest in its `others`,
    and what did succeed in its `results`.
    """

    def __init__(
        self,
        folder: Path,
        *,
        db: Path | None = None,
        vars: Mapping[str, Value] | None = None,
        wait: Duration | None = None,
        memory_limit: str | None = None,
        progress: bool = True,
    ) -> None:
        if os.path.isfile(path(folder)):
            raise SpecError(f"{os.fspath(folder)} is a file", "name its folder, or use scd2c.Flow")
        self._folder = path(folder)
        self._caller = Caller(db, dict(vars or {}), wait, memory_limit, progress)

    def __repr__(self) -> str:
        return f"Folder({self._folder!r})"

    def run(
        self,
        *,
        run_id: str | None = None,
        at: Value | None = None,
        dry_run: bool = False,
        require_input: bool = False,
        parallel: int | None = None,
    ) -> list[Batch]:
        """Applies all that is new in each flow's source. A batch's `flow` says whose it is."""
        options = {"run_id": run_id, "at": at, "dry_run": dry_run, "require_input": require_input, "parallel": parallel}
        return self._caller.results(Batch, "run", [self._folder], **options)

    def follow(
        self,
        *,
        batch_rows: int | None = None,
        batch_interval: Duration | None = None,
        parallel: int | None = None,
        metrics: str | None = None,
    ) -> Generator[Batch, None, None]:
        """Keeps all flows running, and yields each batch. Closing the generator stops them.

        A flow that fails is logged as an error, and started again from time to time.
        """
        stream = self._caller.stream(
            "run",
            [self._folder],
            follow=True,
            batch_rows=batch_rows,
            batch_interval=duration(batch_interval),
            parallel=parallel,
            metrics=metrics,
        )
        failure = None
        with closing(stream):
            for line in stream:
                if isinstance(line, Error):
                    failure = line
                    logger.error("%s: %s", line.flow or self._folder, line)
                elif has_result("run", line):
                    yield decode(Batch, line)
        if failure:
            raise failure

    def status(
        self,
        *,
        check: bool = False,
        max_age: Duration | None = None,
        max_wait: Duration | None = None,
        max_log: int | str | None = None,
    ) -> list[Status]:
        """Each flow's status. With `check`, a problem raises `DifferenceError`."""
        limits = {"max_age": duration(max_age), "max_wait": duration(max_wait), "max_log": max_log}
        return self._caller.results(Status, "status", [self._folder], check=check, **limits)

    def verify(self, *, source: bool = False, parallel: int | None = None) -> list[Verdict]:
        """Checks each flow's tables, and with `source` also against its source table. Raises `DifferenceError`."""
        return self._caller.results(Verdict, "verify", [self._folder], source=source, parallel=parallel)

    def plan(self, *, format: str | None = None) -> str:
        """The graph of the flows, as a list, or with the format "mermaid" as a drawing."""
        return self._caller.results(Printed, "plan", [self._folder], format=format)[0].plan

    def sql(self, dialect: str | None = None, *, part: str | None = None, split: bool = False) -> str:
        """The flows' scripts, in the order in which to run them."""
        scripts = self._caller.results(Printed, "compile", [self._folder], dialect=dialect, part=part, split=split)
        return "".join(script.sql for script in scripts)

    def export_dbt(self, *, warn_after: Duration | None = None, error_after: Duration | None = None) -> str:
        """The YAML that declares all the flows' tables to dbt as sources, with freshness and tests."""
        limits = {"warn_after": duration(warn_after), "error_after": duration(error_after)}
        return self._caller.results(Printed, "export", ["dbt", self._folder], **limits)[0].sources

    def golden(self, *dialects: str, update: bool = False) -> list[Snapshot]:
        """Compares each spec's plan and SQL with the files that pin them, and raises `DifferenceError` if they differ.

        With `update` it writes those files, and lists the ones that changed.
        """
        try:
            pinned = self._caller.results(Pinned, "golden", [self._folder], dialect=list(dialects), update=update)
        except DifferenceError as error:
            error.results = error.results[0].snapshots
            raise
        return list(pinned[0].snapshots)
