"""Python's values, spelled as the program's arguments."""

import base64
import csv
import io
import os
from collections.abc import Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from uuid import UUID

Path = str | os.PathLike[str]
Value = str | int | float | Decimal | date | time | UUID | bytes
Key = Value | Sequence[Value]
Duration = timedelta | float | str


def text(value: object) -> str:
    if value is None:
        raise TypeError("None cannot stand for a value here")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def path(value: Path) -> str:
    name = os.path.expanduser(value)  # no shell does it here
    return "./-" if name == "-" else name  # the program would read its standard input


def parts(key: Key) -> Sequence[Value]:
    return key if isinstance(key, Sequence) and not isinstance(key, str | bytes) else [key]


def values(key: Key | None) -> str | None:
    """One value, or one for each column, as a line of CSV."""
    if key is None:
        return None
    line = io.StringIO()
    csv.writer(line).writerow(map(text, parts(key)))
    return line.getvalue().removesuffix("\r\n")


def duration(length: Duration | None) -> str | None:
    """A number counts seconds."""
    if length is None or isinstance(length, str):
        return length
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    return f"{round(seconds * 1000)}ms"


def flags(**options: object) -> list[str]:
    """None and False leave a flag out, and a list repeats it."""
    words = []
    for name, option in options.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        if option is True:
            words.append(flag)
        elif isinstance(option, list):
            words += [f"{flag}={text(item)}" for item in option]
        elif option is not None and option is not False:
            words.append(f"{flag}={text(option)}")
    return words
