"""Turning a source's versions into states, newest first, and giving up on a backend that is too slow."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import TypeVar

import msgspec

from tfmend.errors import TfmendError
from tfmend.history.backends.git import Commits
from tfmend.history.backends.source import Header, Source, UnreadableVersionError, Version, unreadable
from tfmend.read.formats import FileKind, decoding, json_bytes, kind_of
from tfmend.read.state import State, read_raw_state, read_state
from tfmend.read.state_versions import StateVersion
from tfmend.system.engine import Engine
from tfmend.system.root.selection import TimeLimit

READ_AHEAD = 4
"""How many versions are downloaded at once, so that the next is ready when the audit wants it."""
_TO_DECRYPT = (
    "Run this where `tofu state pull` works, with --engine tofu and any --var that the encryption needs. "
    "For an older key, add it as a `fallback`."
)

T = TypeVar("T")


def state_versions_of(
    source: Source, commits: Commits | None, opener: Engine, on_read: Callable[[State], None]
) -> Iterator[StateVersion]:
    """The source's versions as states, newest first. One that cannot be read comes with a problem and no state.

    `commits` adds the configuration of each version's time. `opener` is the engine that decrypts an encrypted version.
    `on_read` is called with each state, to show progress.
    """
    versions = source.versions()
    ahead: deque[tuple[Version, Future[bytes]]] = deque()
    while True:
        more = islice(versions, READ_AHEAD - len(ahead))
        ahead.extend((version, _in_background(partial(source.read, version))) for version in more)
        if not ahead:
            return
        version, data = ahead.popleft()
        try:
            state = _parsed(source, version, data.result(), opener)
        except UnreadableVersionError as error:
            yield StateVersion(version.name, version.written, None, problem=error.in_full)
            continue
        if state:
            on_read(state)
            yield StateVersion(version.name, version.written, state, commits.at(version.written) if commits else None)


def newest_state(source: Source) -> State:
    """The newest version, to use in place of the present state.

    An older version must never be used for that, so it is an error if the newest cannot be read.
    """
    for version in source.versions():
        if state := _parsed(source, version, source.read(version), None):
            return state
    raise TfmendError(source.name, "it holds no version of a state", "Check the path and the workspace.")


def within_time_limit(items: Iterator[T], time_limit: TimeLimit) -> Generator[T, None, None]:
    """Yield the items until they end, one raises any exception, or the time is up. No error is passed on.

    The time spent is taken off `time_limit`, so that all the reads of one command share one limit.
    """
    deadline = time.monotonic() + time_limit.seconds
    try:
        with suppress(Exception):
            while (seconds_left := deadline - time.monotonic()) > 0:
                yield _in_background(partial(next, items)).result(seconds_left)
    finally:
        time_limit.seconds = max(0, deadline - time.monotonic())


def _parsed(source: Source, version: Version, data: bytes, opener: Engine | None) -> State | None:
    """The state in a version's content. None if the content is empty, as for a deleted version."""
    if not data:
        return None
    kind = kind_of(data)
    if kind is FileKind.ENCRYPTED_STATE:
        with suppress(TfmendError):
            if opener:
                return _decrypted(version.name, json_bytes(data), opener)
        raise unreadable(source.name, version, "it is encrypted, and the engine did not open it", _TO_DECRYPT)
    if kind is not FileKind.STATE:
        problem = "it is damaged, or is not a state" if kind is FileKind.OTHER else f"it is {kind.value}"
        raise unreadable(source.name, version, problem, "Save it again as `state pull` prints it, or leave it out.")
    try:
        return _unencrypted(version.name, json_bytes(data))
    except TfmendError as error:
        raise unreadable(source.name, version, error.problem, error.next_step) from None


def _unencrypted(name: str, data: bytes) -> State:
    """Parse an unencrypted version.

    This is stricter than for the present state, since a damaged key or serial would look like a change to an object.
    """
    state = read_raw_state(name, data)
    with decoding(name, "the state"):
        if not (state.serial and data.isascii()):
            msgspec.json.decode(data.decode(), type=Header)
    return state


def _decrypted(name: str, data: bytes, opener: Engine) -> State:
    """Have the engine decrypt a version, with `show -json`.

    The engine reads only from a file. That file is still encrypted, and the plain text comes back through a pipe.
    """
    with decoding(name, "the state"):
        header = msgspec.json.decode(data, type=Header)
    with TemporaryDirectory() as folder:
        path = Path(folder, "version.tfstate")
        path.write_bytes(data)
        shown = opener.capture("show", "-json", str(path))
    return replace(read_state(name, shown), lineage=header.lineage, serial=header.serial)


def _in_background(work: Callable[[], T]) -> Future[T]:
    """Start the work in a daemon thread. Unlike a pool's thread, that lets tfmend exit while a backend hangs."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future
