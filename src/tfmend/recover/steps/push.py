"""Pushing a state: the one that a failed apply could not save, or one that tfmend has edited. Never with -force."""

from dataclasses import replace
from pathlib import Path

from tfmend.read.state import State
from tfmend.recover.planning.blockers import Activity
from tfmend.recover.planning.operations import PushState
from tfmend.recover.planning.planner import leftover_operations
from tfmend.recover.steps.job import Job, Outcome, stop_if_blocked
from tfmend.recover.workspace import Workspace
from tfmend.report import messages
from tfmend.system.files import write_for_the_engine, write_private
from tfmend.system.root.config import uses_encryption
from tfmend.system.root.folder import Folder
from tfmend.system.root.states import is_encrypted, without_providers
from tfmend.system.root.terragrunt import working_folder

# Another job may hold the lock for a moment, but a cancelled job has only ten seconds to end.
_LOCK_WAIT = "-lock-timeout=2s"


def push_unsaved_state(workspace: Workspace, job: Job, _: PushState, so_far: Outcome) -> Outcome:
    """Back up the backend's state and push errored.tfstate, if the backend still lacks what that file holds."""
    live, engine = so_far.live, workspace.engine
    needed = leftover_operations(live.findings.leftovers, live.place)
    if (operation := next((step for step in needed if isinstance(step, PushState)), None)) is None:
        return so_far
    job.prompter.ask(operation, live)
    stop_if_blocked(live, Activity.PUSH_STATE, job.choices)
    if backend := live.evidence.stale_backend:
        back_up(workspace, backend, workspace.writer.records(backend.lineage).push_backup)
    if is_encrypted(Path(live.timeline.state.source)):  # `state push` reads only plain text
        push_edited_state(workspace, live.timeline.state.raw)
    else:
        engine.capture(*operation.commands(live.place)[-1].argv[1:])
    workspace.say(messages.pushed())
    return replace(so_far, live=workspace.read_after_writing(live))


def push_edited_state(workspace: Workspace, edited: bytes) -> None:
    """Push a raw state with the next serial. The engine refuses it if anyone else has written the state meanwhile."""
    engine, path = workspace.engine, workspace.writer.scratch / "edited.tfstate"
    if not Folder(engine.folder).may_run_remotely:  # HCP Terraform wants the providers' schemas with a state
        engine = without_providers(engine, engine.folder)
    write_for_the_engine(path, edited, uses_encryption(working_folder(engine.folder)))
    try:
        engine.capture("state", "push", _LOCK_WAIT, str(path))
    finally:
        path.unlink()


def back_up(workspace: Workspace, state: State, path: Path) -> Path | None:
    """Copy the state that a push will overwrite to `path`, and return that.

    An encrypted remote state is not copied, and None is returned, since the copy that was pulled is decrypted.
    """
    folder = workspace.engine.folder
    local = Folder(folder).local_state(workspace.writer.store.workspace)
    if local and is_encrypted(local):
        write_private(path, local.read_bytes())
    elif uses_encryption(working_folder(folder)):
        return None
    else:
        write_private(path, state.raw)
    return path
