"""What the wheel installs, and what a build from source says that it lacks."""

import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.version import Version

import scd2c

SOURCE = Path(__file__).parent.parent


def test_the_wheel_installs_the_program_and_its_types():
    assert scd2c.program() == Path(sys.prefix, "bin", "scd2c").resolve()
    assert Path(scd2c.__file__).is_relative_to(sys.prefix)
    said = subprocess.run([scd2c.program(), "--version"], env={}, capture_output=True, text=True, check=True).stdout
    assert Version(said.split()[-1]) == Version(scd2c.__version__)
    files = [str(file) for file in metadata.files("scd2c")]
    assert "scd2c/py.typed" in files
    assert any("licenses/github.com/duckdb/" in file for file in files)


def test_it_needs_no_go_and_no_other_library(flow, write):
    script = "import sys; sys.modules.update(pandas=None, polars=None, duckdb=None); import pyarrow.csv, scd2c; "
    script += "print(scd2c.Flow('flow.yaml').run(pyarrow.csv.read_csv('a.csv'))[0].opened)"
    write("a.csv", "id,seq\n1,1\n")
    assert subprocess.run([sys.executable, "-c", script], env={"PATH": ""}, stdout=subprocess.PIPE).stdout == b"1\n"


def refusal(folder, target="wheel", **environment):
    command = [sys.executable, "-m", "hatchling", "build", "--target", target, "--directory", os.getcwd()]
    done = subprocess.run(command, cwd=folder, env={**os.environ, **environment}, capture_output=True, text=True)
    assert done.returncode != 0
    return done.stderr


@pytest.mark.parametrize(
    ("environment", "said"),
    [
        ({"PATH": ""}, "Go is not on PATH"),
        ({"CC": "missing-cc", "CGO_ENABLED": "0"}, "DuckDB needs a C compiler, and missing-cc is not on PATH"),
        ({"CXX": "missing-cxx"}, "DuckDB needs a C++ compiler"),
    ],
)
def test_a_build_names_the_missing_tool(environment, said):
    assert said in refusal(SOURCE, **environment)


def test_a_build_needs_the_go_source():
    assert "the Go source is not in" in refusal(shutil.copytree(SOURCE, "python"))
    assert "would lack the Go source" in refusal(SOURCE, "sdist")
