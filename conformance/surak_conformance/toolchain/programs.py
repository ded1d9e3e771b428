"""Finding outside programs, and running them."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

SECONDS = 300


class MissingTool(Exception):
    """A tool is not installed."""


class ToolError(Exception):
    """A tool refused its input, or gave a wrong answer."""


def c_compiler() -> str:
    for name in (os.environ["CC"],) if os.environ.get("CC") else ("gcc", "clang"):
        if path := shutil.which(name):
            return path
    raise MissingTool("no C compiler was found")


def chromium() -> str:
    named = os.environ.get("SURAK_CHROMIUM")
    for name in (named,) if named else ("chromium", "chromium-browser", "google-chrome"):
        if path := shutil.which(name):
            return path
    raise MissingTool(f"there is no program {named}" if named else "no Chromium was found")


def cxx_compiler() -> str:
    if sys.platform != "linux":
        raise MissingTool("the C++ shim runs only on Linux")
    return on_path("g++")


def clang() -> str:
    return shutil.which("clang-14") or on_path("clang")


def from_wheel(name: str) -> Path:
    """PATH is never searched: an older ptxas there would reject the PTX of the wheel's NVRTC."""
    spec = importlib.util.find_spec("nvidia")
    for folder in (spec and spec.submodule_search_locations) or ():
        if found := sorted(Path(folder).glob(f"cu*/bin/{name}")):
            return found[-1]
    raise MissingTool(f"no installed wheel holds {name}")


def run(*command: str | Path) -> str:
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=SECONDS
    )
    if done.returncode:
        name = Path(command[0]).name
        raise ToolError(f"{name} ended with status {done.returncode}:\n{done.stdout}")
    return done.stdout


def version_of(program: str | Path) -> str:
    found = re.search(r"\d+\.\d+\.\d+", run(program, "--version"))
    return found[0] if found else "of unknown version"


def on_path(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise MissingTool(f"{name} is not on PATH")
