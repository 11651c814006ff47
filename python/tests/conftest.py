import os
import shutil
import subprocess
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import scd2c

SPEC = "target: people\nkeys: [id]\nsequence_by: [seq]\n"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "SCD2C_DB", "SCD2C_DB_PASSWORD", "SCD2C_DB_PASSWORD_FILE":
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def write():
    def write(name, text):
        path = Path(name)
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    return write


@pytest.fixture
def make_flow(write):
    return lambda more="", **settings: scd2c.Flow(write("flow.yaml", SPEC + more), **settings)


@pytest.fixture
def flow(make_flow):
    return make_flow()


def server(name, client):
    url = os.environ.get(f"SCD2C_TEST_{name}")
    if not url or not shutil.which(client):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"there is no {name}; scripts/test python provides one")
    return url


@pytest.fixture
def postgres():
    """The URL of a new database, for an account whose password is p@ss/w:rd."""
    admin, name = server("POSTGRES", "psql"), f"python_{uuid.uuid4().hex}"

    def execute(*statements):
        subprocess.run(["psql", "-Xq", admin, *(f"--command={statement}" for statement in statements)], check=True)

    execute(f"CREATE ROLE {name} LOGIN PASSWORD 'p@ss/w:rd'", f"CREATE DATABASE {name} OWNER {name}")
    yield f"postgres://{name}:p%40ss%2Fw%3Ard@{urlsplit(admin).netloc.rpartition('@')[2]}/{name}"
    execute(f"DROP DATABASE {name} WITH (FORCE)", f"DROP ROLE {name}")


@pytest.fixture
def mysql():
    admin, name = urlsplit(server("MYSQL", "mysql")), f"python_{uuid.uuid4().hex}"
    client = ["mysql", "--no-defaults", f"--host={admin.hostname}", f"--port={admin.port}", f"--user={admin.username}"]
    subprocess.run([*client, f"--execute=CREATE DATABASE {name}"], check=True)
    yield admin._replace(path=name).geturl()
    subprocess.run([*client, f"--execute=DROP DATABASE {name}"], check=True)


@pytest.fixture(params=["duckdb", "postgres", "mysql"])
def db(request):
    return "history.duckdb" if request.param == "duckdb" else request.getfixturevalue(request.param)
