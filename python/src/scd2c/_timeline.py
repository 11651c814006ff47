"""A key's history, drawn for a notebook."""

from dataclasses import dataclass
from html import escape
from typing import Any

import pyarrow as pa

_LINE = "text-align:left;border-left:3px {} #4c78a8"


@dataclass(frozen=True, kw_only=True)
class Timeline:
    """One key's versions. A notebook draws them from top to bottom, with the gaps between, and what changed in bold.

    Attributes:
        versions: The rows, as `Flow.show` gives them.
        key, start, end: The names of those columns.
        open_end: The text of the end that stands for none, if that is not NULL.
    """

    versions: pa.Table
    key: tuple[str, ...]
    start: str
    end: str
    open_end: str | None = None

    def _repr_html_(self) -> str:
        rows = self.versions.to_pylist()
        if not rows:
            return "<p>the key has no version</p>"
        shown = [name for name in self.versions.column_names if name not in (*self.key, self.start, self.end)]
        caption = ", ".join(f"{escape(name)} = {_cell(rows[0][name])}" for name in self.key)
        heading = "".join(f"<th>{escape(name)}</th>" for name in ("", *shown))
        lines, before = [], None
        for row, after in zip(rows, [*rows[1:], None], strict=True):
            cells = [
                f"<td><b>{_cell(row[name])}</b></td>"
                if before is None or before[name] != row[name]
                else f'<td style="opacity:0.6">{_cell(row[name])}</td>'
                for name in shown
            ]
            lines.append(_line("solid", f"● {_cell(row[self.start])}", "".join(cells)))
            before, end = row, row[self.end]
            if self._is_open(end):
                lines.append(_line("solid", "▼ current"))
            elif after is None or after[self.start] != end:
                lines.append(_line("dotted", f"○ {_cell(end)} deleted"))
                before = None
        return f"<table><caption>{caption}</caption><tr>{heading}</tr>{''.join(lines)}</table>"

    def _is_open(self, end: object) -> bool:
        if end is None or self.open_end is None:
            return end is None
        kind = self.versions.schema.field(self.end).type
        if pa.types.is_timestamp(kind):  # both are in UTC, and only one may say so
            naive: Any = pa.scalar(self.open_end.removesuffix("Z")).cast(pa.timestamp("us"))
            return bool(naive.cast(kind).as_py() == end)
        return bool(pa.scalar(self.open_end).cast(kind).as_py() == end)


def _line(style: str, mark: str, cells: str = "") -> str:
    return f'<tr><td style="{_LINE.format(style)}">{mark}</td>{cells}</tr>'


def _cell(value: object) -> str:
    return "<i>NULL</i>" if value is None else escape(str(value))
