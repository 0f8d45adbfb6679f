"""Reading a source's versions newest first, a few ahead of the one in use."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

from tfmend.errors import TfmendError
from tfmend.evidence.formats import Kind, kind_of
from tfmend.evidence.state import State, read_state
from tfmend.evidence.versions import PastState
from tfmend.sources.history.commits import Commits
from tfmend.sources.history.source import Source, UnreadableVersionError, Version

READ_AHEAD = 4
_HOW_TO_SAVE = "Save each version as `state pull` prints it, and pass that folder with --history."


def past_states(
    source: Source, commits: Commits | None, on_read: Callable[[State], None]
) -> Generator[PastState, None, None]:
    versions = source.versions()
    pool = ThreadPoolExecutor(READ_AHEAD)
    ahead: deque[tuple[Version, Future[bytes]]] = deque()
    try:
        while True:
            ahead.extend((each, pool.submit(source.read, each)) for each in islice(versions, READ_AHEAD - len(ahead)))
            if not ahead:
                return
            version, data = ahead.popleft()
            try:
                state = _state(version, data.result())
            except UnreadableVersionError as error:
                yield PastState(version.name, version.written, None, problem=f"{error}. {error.next_step}")
                continue
            if state:
                on_read(state)
                yield PastState(version.name, version.written, state, commits.at(version.written) if commits else None)
    finally:
        pool.shutdown(cancel_futures=True)


def newest_state(source: Source) -> State:
    """Stands for the present one. An older version must not, so a damaged newest one is an error."""
    for version in source.versions():
        if state := _state(version, source.read(version)):
            return state
    raise TfmendError(source.name, "it holds no version of a state", "Check the path and the workspace.")


def _state(version: Version, data: bytes) -> State | None:
    if not data:
        return None
    if (kind := kind_of(data)) in (Kind.ENCRYPTED_STATE, Kind.JSON_STATE):
        raise UnreadableVersionError(version.name, f"it is {kind.value}", _HOW_TO_SAVE)
    try:
        return read_state(version.name, data)
    except TfmendError as error:
        step = "Fetch it again, or leave it out: take it from the folder, or pass a later --since."
        raise UnreadableVersionError(error.source, error.problem, step) from None
