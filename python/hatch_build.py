"""Builds the program from the Go source in the folder above, and puts it into the wheel as the command scd2c."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.version import InvalidVersion, Version

REPOSITORY = Path(__file__).resolve().parent.parent
MAIN = "./cmd/scd2c"


def program_version() -> str:
    """The version that scripts/release gives, or else one that names the commit."""
    if given := os.environ.get("SCD2C_VERSION"):
        return given
    try:
        found = subprocess.run(["git", "rev-parse", "--short", "HEAD"], cwd=REPOSITORY, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return "v0.0.0-dev"
    return f"v0.0.0-dev+g{found.stdout.decode().strip()}"


def package_version() -> str:
    """The program's version, as Python spells it."""
    version = program_version()
    try:
        return str(Version(version))
    except InvalidVersion:  # Python knows only a few words for a pre-release
        return str(Version(version.replace("-", ".dev0+", 1)))


def refusal(lack: str, hint: str) -> SystemExit:
    return SystemExit(f"cannot build scd2c: {lack}\nhint: {hint}")


def go(*arguments: str) -> str:
    # Without a C compiler Go would turn cgo off by itself, and so leave DuckDB out. The wheel is for this machine.
    environment = {**os.environ, "CGO_ENABLED": "1", "GOOS": "", "GOARCH": ""}
    done = subprocess.run(["go", *arguments], cwd=REPOSITORY, env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise refusal(
            f"go {arguments[0]} failed, as it says above",
            "it takes the Go that go.mod names, the C++ library, and a platform that DuckDB is built for",
        )
    return done.stdout


def check_tools() -> None:
    if not (REPOSITORY / "go.mod").exists():
        raise refusal(f"the Go source is not in {REPOSITORY}", "build in a whole clone, or install a wheel")
    if not shutil.which("go"):
        raise refusal("Go is not on PATH", "install it from https://go.dev/dl, or install a wheel, which needs no Go")
    for variable, language in ("CC", "C"), ("CXX", "C++"):
        compiler = shlex.split(go("env", variable), posix=os.name == "posix")[0]
        if not shutil.which(compiler):
            raise refusal(
                f"DuckDB needs a {language} compiler, and {compiler} is not on PATH",
                f"install one (on Debian, build-essential), name it in {variable}, or install a wheel",
            )


def licences() -> dict[str, str]:
    """Where in the wheel's metadata each licence goes: ours, and those of the libraries that are linked in."""
    places = {str(REPOSITORY / "LICENSE"): "licenses/LICENSE"}
    modules = go("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", MAIN)
    for line in sorted(set(modules.splitlines()) - {""}):
        module, folder = line.split(" ", 1)
        for file in sorted(Path(folder).iterdir()):
            if file.is_file() and re.match("licen[cs]e|copying|notice", file.name, re.IGNORECASE):
                places[str(file)] = f"licenses/{module}/{file.name}"
    return places


def platform_tag() -> str:
    if sys.platform == "darwin":  # Python may be built for both processors and an older system, and the program is not
        return f"macosx_{platform.mac_ver()[0].split('.')[0]}_0_{platform.machine()}"
    return re.sub("[-.]", "_", sysconfig.get_platform())


class BuildProgram(BuildHookInterface):  # type: ignore[type-arg]  # its parameters differ between releases
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name != "wheel":
            raise refusal("a source distribution would lack the Go source", "build a wheel, as with pip wheel")
        check_tools()
        self.scratch = tempfile.TemporaryDirectory()
        program = Path(self.scratch.name, "scd2c" + go("env", "GOEXE").strip())
        flags = f"-s -w -X github.com/scd2c/scd2c/internal/cli.version={program_version()}"
        go("build", "-ldflags", flags, "-o", str(program), MAIN)
        build_data["shared_scripts"][str(program)] = program.name
        build_data["extra_metadata"].update(licences())
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_tag()}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
