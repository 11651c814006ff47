"""Writing a spec from a sample, or from dbt's snapshots."""

from ._arguments import Path, path, text
from ._program import Caller, refuse_password
from ._results import Draft


def init(
    sample: Path | None = None,
    *,
    output: Path | None = None,
    table: str | None = None,
    query: str | None = None,
    db: Path | None = None,
    source_db: str | None = None,
    capture: bool = False,
    kafka: str | None = None,
    topic: str | None = None,
    registry: str | None = None,
    sasl: str | None = None,
    tls: bool | None = None,
) -> Draft:
    """Drafts a spec from a sample file, a table, a query or a topic, and with `output` writes it to a new file.

    The keys and the sequence are guesses. Check them before the first run, since they cannot change later.
    """
    refuse_password("source_db", source_db, "put it into a file, and add ?password_file=PATH to the URL")
    refuse_password("query", query, "make a view of it, and name that as table")
    refuse_password("registry", registry, "set SCD2C_REGISTRY_USER and SCD2C_REGISTRY_PASSWORD")
    return Caller(db).results(
        Draft,
        "init",
        [] if sample is None else [path(sample)],
        output=None if output is None else path(output),
        table=table,
        query=query,
        source_db=source_db,
        capture=capture,
        kafka=kafka,
        topic=topic,
        registry=registry,
        sasl=sasl,
        tls=None if tls is None else text(tls),
    )[0]


def init_dbt(manifest: Path, *, output: Path, db: Path | None = None) -> list[Draft]:
    """Writes a spec into the folder `output` for each snapshot in a dbt project's manifest.

    It opens no database, and `db` only goes into each draft's `adopt` command.
    A snapshot that cannot be carried over raises `SpecError`, whose `flow` names it, after the others are written.
    """
    return Caller(db).results(Draft, "init", [], dbt=path(manifest), output=path(output))
