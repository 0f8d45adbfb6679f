"""Getting the state: from the folder, from the engine, or from errored.tfstate."""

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
from tfmend.system.engine import Engine
from tfmend.system.files import head_text, label, read_bytes
from tfmend.system.root.backend import recorded_backend
from tfmend.system.root.config import has_config
from tfmend.system.root.folder import Folder, head_of
from tfmend.system.root.terragrunt import working_folders

PULLED = "`state pull`"
_RUNNING = "TF_REATTACH_PROVIDERS"


class NotPulledError(TfmendError):
    pass


class States(NamedTuple):
    true: State | None
    stale_backend: State | None = None
    recovered: bool = False
    """What a failed write should have saved is in `true`."""


def state_file(name: str) -> State:
    return read_state(label(name), read_bytes(name))


def live_state(folder: Folder, workspace: str, engine: Engine) -> State:
    """What the engine itself would use."""
    local = folder.local_state(workspace)
    if local and not is_encrypted(local):
        return state_file(str(local))
    try:
        data = without_providers(engine, folder.path).capture("state", "pull")
    except TfmendError as error:
        raise NotPulledError(error.source, error.problem, error.next_step) from None
    return read_state(PULLED, data) if data.strip() else State(PULLED, {}, {})


def without_providers(engine: Engine, root: Path) -> Engine:
    """The engine, told that its providers run already. A pull or a push starts none, but would hash each."""
    names = re.findall(r'^provider "([\w./-]+)"', head_text(root / ".terraform.lock.hcl"), re.MULTILINE)
    with suppress(TfmendError):  # with no backend, a provider may be what keeps the state
        if names and recorded_backend(root).type and _RUNNING not in os.environ:
            nowhere = {"Protocol": "grpc", "Test": True, "Addr": {"Network": "unix", "String": os.devnull}}
            return engine.with_env({_RUNNING: json.dumps(dict.fromkeys(names, nowhere))})
    return engine


def found_state(folder: Folder, workspace: str, engine: Engine) -> State | None:
    """The live state in a working folder; in a folder of artifacts, the one state file there."""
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


def is_encrypted(path: Path) -> bool:
    return kind_of(head_of(path)) is FileKind.ENCRYPTED_STATE


def _if_readable(path: Path) -> State | None:
    """The state in a file. None if there is no such file, or if it is encrypted or cut."""
    try:
        return state_file(str(path)) if path.is_file() else None
    except TfmendError:
        return None


def with_errored_state(state: State | None, folders: Sequence[Path], write_failed: bool) -> States:
    """Prefer errored.tfstate for as long as the backend lacks what it holds."""
    folders = [each for folder in folders for each in (folder, *working_folders(folder))]
    path = next((each / ERRORED_STATE for each in folders if (each / ERRORED_STATE).is_file()), None)
    if path is None or (errored := _if_readable(path)) is None:
        return States(state)  # if an unreadable one matters, the log says so and the report asks for it
    if state is None or Path(state.source).resolve() == path.resolve():
        return States(errored, recovered=True)
    # After a first apply there is no serial to go by, and a push to an empty backend makes up a new lineage.
    if state.is_unwritten and errored.objects:
        return States(replace(errored, lineage=""), state, recovered=True)
    if state.lineage and state.lineage != errored.lineage:
        if errored.objects and state.same_objects(errored):
            return States(state, recovered=True)
        if write_failed:
            problem = f"it has another lineage than {state.source}, so it must not be pushed there"
            raise TfmendError(str(path), problem, "Check the workspace and the backend.")
        return States(state)
    return _the_newer(state, errored, write_failed)


def _the_newer(state: State, errored: State, write_failed: bool) -> States:
    if state.serial is not None and state.serial < (errored.serial or 0):
        return States(errored, state, recovered=True)
    if state.same_objects(errored):
        return States(state, recovered=True)
    if write_failed and state.serial in (None, errored.serial):
        return States(errored, state, recovered=True)
    return States(state)


def backup_of(state: State | None, path: Path | None = None) -> State | None:
    """The state from before the last command, which the local backend keeps beside its file, or that copy of it."""
    if (
        state is None
        or state.serial is None
        or (backup := _if_readable(path or Path(f"{state.source}.backup"))) is None
    ):
        return None
    is_earlier = backup.lineage == state.lineage and (backup.serial or 0) < state.serial
    return backup if is_earlier and not backup.is_unwritten else None
