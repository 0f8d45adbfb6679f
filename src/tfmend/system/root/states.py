"""Getting the state: from a file, from `state pull`, or from the errored.tfstate that a failed state write leaves."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tfmend.errors import TfmendError
from tfmend.read.formats import ERRORED_STATE, FileKind, kind_of
from tfmend.read.state import State, read_state
from tfmend.runs.identity import looks_generated
from tfmend.system.engine import Engine
from tfmend.system.files import head_text, label, read_bytes
from tfmend.system.root.backend import recorded_backend
from tfmend.system.root.config import has_config
from tfmend.system.root.decryption import decrypted_state
from tfmend.system.root.folder import Folder, head_of
from tfmend.system.root.terragrunt import working_folders

PULLED = "`state pull`"
"""The `source` of a state that was pulled and not read from a file."""
_REATTACH_VARIABLE = "TF_REATTACH_PROVIDERS"


class NotPulledError(TfmendError):
    """`state pull` failed."""


class States(NamedTuple):
    """The result of comparing the backend's state with errored.tfstate."""

    current: State | None
    """The state that is up to date."""
    stale_backend: State | None = None
    """The backend's state, if it is behind errored.tfstate. `current` is then errored.tfstate, which must be pushed."""
    recovered: bool = False
    """Whether `current` holds what the failed state write should have saved."""


def default_state(folder: Folder, workspace: str, engine: Engine) -> State | None:
    """The state to use when the user names none.

    In an initialised root module that is the live state. In a folder of saved files, it is the state file among them.
    """
    local = folder.local_state(workspace)
    if local and (workspace != "default" or (is_encrypted(local) and has_config(folder.path))):
        return live_state(folder, workspace, engine)
    if not folder.is_initialised:
        return folder.state()
    try:
        return live_state(folder, workspace, engine)
    except NotPulledError:
        if local or (copy := folder.state()) is None:
            raise
        return copy


def live_state(folder: Folder, workspace: str, engine: Engine) -> State:
    """The state that the engine would use now: the local backend's file, or else the result of `state pull`."""
    local = folder.local_state(workspace)
    if local and not is_encrypted(local):
        return state_file(str(local))
    try:
        data = without_providers(engine, folder.path).capture("state", "pull")
    except TfmendError as error:
        raise NotPulledError(error.source, error.problem, error.next_step) from None
    return read_state(PULLED, data) if data.strip() else State(PULLED, {}, {})


def state_file(name: str) -> State:
    return read_state(label(name), read_bytes(name))


def without_providers(engine: Engine, root: Path) -> Engine:
    """A copy of the engine that is faster at `state pull` and `state push`.

    Those commands start no provider, yet they checksum every provider's binary. The engine skips that for the providers
    that TF_REATTACH_PROVIDERS says are running already.
    """
    names = re.findall(r'^provider "([\w./-]+)"', head_text(root / ".terraform.lock.hcl"), re.MULTILINE)
    with suppress(TfmendError):  # with no backend recorded, the state may be stored by a provider
        if names and recorded_backend(root).type and _REATTACH_VARIABLE not in os.environ:
            nowhere = {"Protocol": "grpc", "Test": True, "Addr": {"Network": "unix", "String": os.devnull}}
            return engine.with_env({_REATTACH_VARIABLE: json.dumps(dict.fromkeys(names, nowhere))})
    return engine


def is_encrypted(path: Path) -> bool:
    return kind_of(head_of(path)) is FileKind.ENCRYPTED_STATE


def with_errored_state(
    state: State | None, folders: Sequence[Path], write_failed: bool, engine: Engine | None
) -> States:
    """Choose between the backend's `state` and an errored.tfstate in one of the folders.

    errored.tfstate wins for as long as the backend lacks what it holds. `write_failed` says that a log shows the engine
    failing to save its state. `engine` decrypts the file, if OpenTofu has encrypted it.
    """
    folders = [candidate for folder in folders for candidate in (folder, *working_folders(folder))]
    path = next((folder / ERRORED_STATE for folder in folders if (folder / ERRORED_STATE).is_file()), None)
    if path is None:
        return States(state)
    if (errored := decrypted_state(path, engine) if engine and is_encrypted(path) else _if_readable(path)) is None:
        # If an unreadable errored.tfstate matters, the log shows the failed write, and the report asks for the file.
        return States(state)
    if state is None or Path(state.source).resolve() == path.resolve():
        return States(errored, recovered=True)
    # If the first apply ever failed to save, the backend has no serial to compare. The file's lineage is dropped,
    # because a push to an empty backend makes up a new one.
    if state.is_unwritten and errored.objects:
        return States(replace(errored, lineage=""), state, recovered=True)
    if state.lineage and state.lineage != errored.lineage:
        if _was_pushed(errored, state):
            return States(state, recovered=True)
        if write_failed:
            problem = f"it has another lineage than {state.source}, so it must not be pushed there"
            raise TfmendError(str(path), problem, "Check the workspace and the backend.")
        return States(state)
    return _the_newer(state, errored, write_failed)


def _was_pushed(errored: State, state: State) -> bool:
    """Whether a state of another lineage grew from errored.tfstate. A push to an empty backend makes up a lineage."""
    in_both = (
        item.id
        for address, item in errored.objects.items()
        if address in state.objects and state.objects[address].id == item.id
    )
    return bool(errored.objects) and (state.same_objects(errored) or any(map(looks_generated, in_both)))


def _the_newer(state: State, errored: State, write_failed: bool) -> States:
    if state.serial is not None and state.serial < (errored.serial or 0):
        return States(errored, state, recovered=True)
    if state.same_objects(errored):
        return States(state, recovered=True)
    if write_failed and state.serial in (None, errored.serial):
        return States(errored, state, recovered=True)
    return States(state)


def backup_of(state: State | None, path: Path | None = None) -> State | None:
    """The state from before the last command: the local backend's .backup file, or the copy of it at `path`.

    None unless the backup is an earlier version of `state`.
    """
    if (
        state is None
        or state.serial is None
        or (backup := _if_readable(path or Path(f"{state.source}.backup"))) is None
    ):
        return None
    is_earlier = backup.lineage == state.lineage and (backup.serial or 0) < state.serial
    return backup if is_earlier and not backup.is_unwritten else None


def _if_readable(path: Path) -> State | None:
    """The state in a file. None if there is no such file, or if it is encrypted or truncated."""
    try:
        return state_file(str(path)) if path.is_file() else None
    except TfmendError:
        return None
