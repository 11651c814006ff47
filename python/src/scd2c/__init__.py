"""Keep the history of a table as a slowly changing dimension.

    flow = scd2c.Flow("flow.yaml", db="warehouse.duckdb")
    flow.run(frame)
    flow.show(as_of="2025-03-01")

Each method calls the program scd2c, which is installed with this package, and types its answer. The manual's page is
docs/python.md.
"""

from importlib import metadata

from ._errors import (
    ConnectionError,
    DataError,
    DifferenceError,
    Error,
    InternalError,
    InterruptError,
    LockError,
    Mistake,
    Place,
    SchemaError,
    SpecError,
)
from ._flow import Flow
from ._folder import Folder
from ._frames import Frame
from ._init import init, init_dbt
from ._program import program
from ._results import (
    AggregateStatus,
    Batch,
    CaptureStatus,
    Change,
    Draft,
    Failure,
    Finding,
    LogEntry,
    SinkStatus,
    Snapshot,
    Status,
    Verdict,
    Waiting,
)
from ._timeline import Timeline

__version__ = metadata.version("scd2c")

__all__ = [
    "AggregateStatus",
    "Batch",
    "CaptureStatus",
    "Change",
    "ConnectionError",
    "DataError",
    "DifferenceError",
    "Draft",
    "Error",
    "Failure",
    "Finding",
    "Flow",
    "Folder",
    "Frame",
    "InternalError",
    "InterruptError",
    "LockError",
    "LogEntry",
    "Mistake",
    "Place",
    "SchemaError",
    "SinkStatus",
    "Snapshot",
    "SpecError",
    "Status",
    "Timeline",
    "Verdict",
    "Waiting",
    "init",
    "init_dbt",
    "program",
]

# A traceback names a class by its module, and the private one is not where to import it from.
for _kind in Error, *Error.__subclasses__():
    _kind.__module__ = __name__
