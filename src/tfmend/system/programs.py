"""Finding the real engine on PATH, and replacing this process with it.

A stand-in is `tfmend-terraform` or `tfmend-tofu`, which a user can install under the engine's own name. So `terraform`
on PATH may be tfmend itself, and running that would loop.

Every command that goes through a stand-in waits for this module to load, so it imports very little.
"""

import errno
import os
import re
import signal
import sys
from importlib import import_module

_CALLS_TFMEND = rb"""tfmend-(?:terraform|tofu)\b|tfmend\.cli\.|\btfmend["']? +(?:apply|plan|"?\$)"""
_DEPTH = "TFMEND_DEPTH"
_MAX_DEPTH = 8


def real_program(program: str) -> str:
    """The program's absolute path. If the program is a stand-in, the path of the engine that it stands in for."""
    paths = _candidates(program)
    if not any(map(os.path.exists, paths)) and not os.path.basename(program).startswith("tfmend"):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), program)
    if real := next((path for path in paths if not is_stand_in(path)), None):
        return real
    name = "tofu" if "tofu" in os.path.basename(os.path.realpath(paths[0]) if paths else program) else "terraform"
    if real := next((path for path in _candidates(name) if not is_stand_in(path)), None):
        return real
    raise FileNotFoundError(errno.ENOENT, f"only tfmend's stand-in for {name} is on PATH", program)


def is_stand_in(path: str) -> bool:
    """Whether the file is tfmend: a stand-in, a link to one, a copy of one, or a script that calls one."""
    if os.path.basename(os.path.realpath(path)).removesuffix(".exe") in ("tfmend", "tfmend-terraform", "tfmend-tofu"):
        return True
    return any(re.search(_CALLS_TFMEND, line) for line in _script_lines(path) if not line.lstrip().startswith(b"#"))


def is_wrapper(path: str) -> bool:
    """Whether the file is a script and not the engine's binary.

    A wrapper's exit code cannot be trusted. Those of setup-terraform and setup-opentofu turn exit code 2 into 0.
    """
    return bool(_script_lines(path))


def environment() -> dict[str, str]:
    """A copy of the environment, with each name spelt as the user set it.

    On Windows, `os.environ` has every name in capitals, but to an engine TF_VAR_REGION does not set `var.region`.
    """
    spelling = {name.upper(): name for name in import_module("nt").environ} if sys.platform == "win32" else {}
    return {spelling.get(name, name): value for name, value in os.environ.items()}


def environment_for(path: str) -> dict[str, str]:
    """The environment in which to start the program at `path`.

    A wrapper script may call a stand-in in a way that `is_stand_in` cannot see, and the two would then call each other
    for ever. TFMEND_DEPTH gains one character on each round, so that the loop ends with an error.
    """
    if not is_wrapper(path):
        return environment()
    if len(depth := os.environ.get(_DEPTH, "")) >= _MAX_DEPTH:
        raise OSError(errno.ELOOP, "it leads back to tfmend", path)
    return {**environment(), _DEPTH: depth + "+"}


def become(program: str, arguments: list[str]) -> int:
    """Replace this process with the program. Windows has no exec, so there it waits and returns the exit code."""
    path = real_program(program)
    env = environment_for(path)
    if os.name != "nt":
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, which the engine would inherit
            signal.signal(number, signal.SIG_DFL)
        os.execve(path, [path, *arguments], env)
    signal.signal(signal.SIGINT, lambda *_: None)  # the console sends Ctrl-C to the engine directly
    return int(import_module("subprocess").call([path, *arguments], env=env))


def _candidates(program: str) -> list[str]:
    """Every executable of that name on PATH, in order. A name with a folder in it is its own only candidate."""
    if os.path.dirname(program):
        return [os.path.abspath(program)]
    suffixes = ["", *os.environ.get("PATHEXT", "").split(os.pathsep)] if sys.platform == "win32" else [""]
    paths = (os.path.join(folder, program + suffix) for folder in os.get_exec_path() for suffix in suffixes)
    return [os.path.abspath(path) for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)]


def _script_lines(path: str) -> list[bytes]:
    """The first lines of the file if it starts with `#!`, and otherwise none."""
    try:
        with open(path, "rb") as stream:
            head = stream.read(4096)
    except OSError:
        return []
    return head.splitlines() if head.startswith(b"#!") else []
