"""Pushing a state: the one that a run could not save, or one that tfmend has edited. Never with -force."""

from dataclasses import replace

from tfmend.recovery.operations import BACKUP, PushState
from tfmend.recovery.planner import leftover_operations
from tfmend.recovery.policy import Activity
from tfmend.report import messages
from tfmend.sources.files import write_private
from tfmend.sources.folder import Folder
from tfmend.sources.states import without_providers
from tfmend.workflows.steps.job import Job, Outcome, stop_if_blocked
from tfmend.workflows.workspace import Workspace

_LOCK_WAIT = "-lock-timeout=2s"  # a second job may hold it for a moment, and a cancelled one has only ten seconds


def push_unsaved_state(workspace: Workspace, job: Job, _: PushState, so_far: Outcome) -> Outcome:
    """Whatever the backend lacks by now."""
    live, engine = so_far.live, workspace.engine
    needed = leftover_operations(live.findings.leftovers, live.place)
    if (operation := next((step for step in needed if isinstance(step, PushState)), None)) is None:
        return so_far
    job.prompter.ask(operation, live)
    stop_if_blocked(live, Activity.PUSH_STATE, job.choices)
    back_up, overwrite = operation.commands(live.place)
    write_private(engine.folder / BACKUP, engine.capture(*back_up.argv[1:]))
    engine.capture(*overwrite.argv[1:])
    workspace.say(messages.pushed())
    return replace(so_far, live=workspace.read_after_writing(live))


def push_edited_state(workspace: Workspace, edited: bytes) -> None:
    """It has the next serial, so the engine refuses it if anyone else has written the state meanwhile."""
    engine, path = workspace.engine, workspace.writer.scratch / "edited.tfstate"
    if not Folder(engine.folder).may_run_remotely:  # HCP Terraform wants the providers' schemas with a state
        engine = without_providers(engine, engine.folder)
    write_private(path, edited)
    try:
        engine.capture("state", "push", _LOCK_WAIT, str(path))
    finally:
        path.unlink()
