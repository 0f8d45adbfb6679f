"""The files that tfmend adds to a root module for the time of one engine command: import blocks, and a query.

Such a file must not outlive tfmend, even after `kill -9`, or the next plain apply would import what nobody agreed to.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfmend.system.files import write_private

IMPORTS_FILE, QUERY_FILE = "tfmend_generated_imports.tf", "tfmend_generated.tfquery.hcl"
_HEADING = "# tfmend made this file for one command, and deletes it afterwards.\n"


@contextmanager
def generated_file(path: Path, text: str) -> Iterator[None]:
    """Keep the file there while inside the context. With no text, no file is made."""
    if not text:
        yield
        return
    with _deleting_if_killed(path.absolute()):
        try:
            write_private(path, (_HEADING + text).encode())
            yield
        finally:
            path.unlink(missing_ok=True)


def remove_generated_files(root: Path) -> None:
    """Delete the files that an earlier tfmend left, as when its whole machine was stopped."""
    for name in (IMPORTS_FILE, QUERY_FILE):
        (root / name).unlink(missing_ok=True)


@contextmanager
def _deleting_if_killed(path: Path) -> Iterator[None]:
    """Start a process that deletes the file if tfmend dies inside the context.

    That process is nobody's child and has its own session, so a kill of tfmend's process tree or group misses it.
    """
    if sys.platform == "win32":
        yield
        return
    waiting_end, tfmend_end = os.pipe()
    if not (child := os.fork()):
        try:
            os.setsid()
            if not os.fork():
                os.dup2(waiting_end, 0)
                os.closerange(1, 4096)  # so that it holds neither the store's lock nor a CI job's output
                if not os.read(0, 1):
                    path.unlink(missing_ok=True)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    try:
        yield
    finally:
        os.write(tfmend_end, b".")
        os.close(tfmend_end)
        os.close(waiting_end)
