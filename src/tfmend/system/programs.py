"""Finding the real engine behind any stand-in, and becoming it. It imports little, since every command waits for it."""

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
    """Its path. For a stand-in, that of the engine it stands for."""
    found = _candidates(program)
    if not any(map(os.path.exists, found)) and not os.path.basename(program).startswith("tfmend"):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), program)
    if real := next((each for each in found if not is_stand_in(each)), None):
        return real
    name = "tofu" if "tofu" in os.path.basename(os.path.realpath(found[0]) if found else program) else "terraform"
    if real := next((each for each in _candidates(name) if not is_stand_in(each)), None):
        return real
    raise FileNotFoundError(errno.ENOENT, f"only tfmend's stand-in for {name} is on PATH", program)


def is_stand_in(path: str) -> bool:
    """Also a link to one, a copy of one, or a script that calls one."""
    if os.path.basename(os.path.realpath(path)).removesuffix(".exe") in ("tfmend", "tfmend-terraform", "tfmend-tofu"):
        return True
    return any(re.search(_CALLS_TFMEND, line) for line in _script(path) if not line.lstrip().startswith(b"#"))


def is_wrapper(path: str) -> bool:
    """A script in the engine's place. Those of setup-terraform and setup-opentofu turn exit code 2 into 0."""
    return bool(_script(path))


def environment_for(path: str) -> dict[str, str]:
    """A script may lead back to the stand-in in a way that its text does not show, so the rounds are counted."""
    if not is_wrapper(path):
        return dict(os.environ)
    if len(depth := os.environ.get(_DEPTH, "")) >= _MAX_DEPTH:
        raise OSError(errno.ELOOP, "it leads back to tfmend", path)
    return {**os.environ, _DEPTH: depth + "+"}


def become(program: str, arguments: list[str]) -> int:
    """Returns only on Windows, which has no exec."""
    path = real_program(program)
    env = environment_for(path)
    if os.name != "nt":
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the engine would inherit that
            signal.signal(number, signal.SIG_DFL)
        os.execve(path, [path, *arguments], env)
    signal.signal(signal.SIGINT, lambda *_: None)  # the console tells the engine itself
    return int(import_module("subprocess").call([path, *arguments], env=env))


def _candidates(program: str) -> list[str]:
    if os.path.dirname(program):
        return [os.path.abspath(program)]
    suffixes = ["", *os.environ.get("PATHEXT", "").split(os.pathsep)] if sys.platform == "win32" else [""]
    paths = (os.path.join(folder, program + suffix) for folder in os.get_exec_path() for suffix in suffixes)
    return [os.path.abspath(each) for each in paths if os.path.isfile(each) and os.access(each, os.X_OK)]


def _script(path: str) -> list[bytes]:
    try:
        with open(path, "rb") as stream:
            head = stream.read(4096)
    except OSError:
        return []
    return head.splitlines() if head.startswith(b"#!") else []
