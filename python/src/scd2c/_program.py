"""Finding the program, and calling it with the settings that every command takes."""

import functools
import os
import re
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote_to_bytes

from . import _arguments
from ._child import answers
from ._errors import DifferenceError, Error, InternalError, SpecError
from ._results import Line, Result, decode

_WITH_PASSWORD = re.compile(r"(\w+://[^:/?#@]*):((?:[\w.~!$&'()*+,;=:-]|%[0-9a-fA-F]{2})+)(@[^@]*)", re.ASCII)
_MAY_HOLD_PASSWORD = re.compile(
    r"://.*:.*@|://[^/@]*:[^/@]*[^\d/@\]][^/@\]]*$|(?:^|[?&;\s])(?:password|pwd|token|authorization)=", re.I | re.S
)


@functools.cache
def program() -> Path:
    """The path of the program that was installed with this package, whatever PATH has."""
    for file in metadata.files("scd2c") or ():
        if file.name in ("scd2c", "scd2c.exe"):
            # pip install --target moves the program, and does not correct its record.
            for place in Path(str(file.locate())), Path(__file__).parent.parent / "bin" / file.name:
                if place.is_file():
                    return place.resolve()
    raise InternalError("the program scd2c is missing from its package", "install the package again, with pip")


def refuse_password(name: str, address: str | None, hint: str) -> None:
    """Guards an address that can reach the program only as an argument."""
    if address is not None and _MAY_HOLD_PASSWORD.search(address):
        raise SpecError(f"{name} seems to hold a password, which other users would see in the list of processes", hint)


@dataclass(frozen=True)
class Caller:
    """The settings of a flow's calls."""

    db: _arguments.Path | None = field(default=None, repr=False)
    vars: Mapping[str, _arguments.Value] = field(default_factory=dict, repr=False)
    wait: _arguments.Duration | None = None
    memory_limit: str | None = None
    progress: bool = True
    stdin: str = field(default="", repr=False)

    def stream(self, command: str, arguments: Sequence[str], **options: object) -> Generator[Line | Error, None, None]:
        """Yields the command's results and failures as they come."""
        db, secrets = _without_password(None if self.db is None else os.path.expanduser(self.db))
        variables = {f"SCD2C_VAR_{name.upper()}": _arguments.text(value) for name, value in self.vars.items()}
        environment = {**os.environ, **secrets, **variables, "SCD2C_CALLER_PID": str(os.getpid())}
        wait = _arguments.duration(self.wait)
        common = _arguments.flags(json=True, db=db, env_var=list(self.vars), wait=wait, memory_limit=self.memory_limit)
        words = [str(program()), command, *common, *_arguments.flags(**options), "--", *arguments]
        return answers(words, environment, self.stdin, self.progress)

    def results(self, kind: type[Result], command: str, arguments: Sequence[str], **options: object) -> list[Result]:
        """Runs the command to its end, and raises its first failure."""
        with closing(self.stream(command, arguments, **options)) as stream:
            answered = list(stream)
        results = [decode(kind, line) for line in answered if not isinstance(line, Error) and has_result(command, line)]
        failures = [line for line in answered if isinstance(line, Error)]
        if not failures:
            return results
        first, *others = sorted(failures, key=lambda failure: isinstance(failure, DifferenceError))
        first.results, first.others = tuple(results), tuple(others)
        raise first


def has_result(command: str, line: Line) -> bool:
    """A run also has a line for an input without rows, and for having nothing to do. Those are no batches."""
    return command != "run" or line["batch"] != 0 or line["status"] == "skipped"


def _without_password(db: str | None) -> tuple[str | None, dict[str, str]]:
    """Splits an address into what may stand on a command line, and what goes into the environment."""
    if db is None or not _MAY_HOLD_PASSWORD.search(db):
        return db, {}
    if (parts := _WITH_PASSWORD.fullmatch(db)) and "%00" not in db and not _MAY_HOLD_PASSWORD.search(parts[3]):
        return parts[1] + parts[3], {"SCD2C_DB_PASSWORD": os.fsdecode(unquote_to_bytes(parts[2]))}
    return None, {"SCD2C_DB": db}  # it is unclear where the password ends, so the program must judge
