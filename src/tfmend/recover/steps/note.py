"""Writing, updating and removing the note in the state. planning/note.py decides what the note says."""

import os
from pathlib import Path

from msgspec import structs

from tfmend.errors import TfmendError
from tfmend.incident.load import Incident
from tfmend.read.note import Note, UnreadableNote
from tfmend.read.state import State
from tfmend.recover.planning.blockers import Activity, blocking
from tfmend.recover.planning.note import note_for, with_note
from tfmend.recover.steps.push import push_edited_state
from tfmend.recover.workspace import Workspace
from tfmend.report import messages
from tfmend.runs.timeline import Timeline
from tfmend.system.files import write_private
from tfmend.system.root.folder import Folder
from tfmend.system.root.selection import NONE


def keep_note_true(workspace: Workspace, live: Incident) -> Incident:
    """If the state has a note, bring it up to date, and return the incident afterwards. Never adds a note."""
    has_a_note = live.evidence.state is not None and live.evidence.state.note is not None
    pushed = update_note(workspace, live) if has_a_note else None
    return workspace.read(pushed).with_next_plan(live.evidence.next_plan) if pushed else live


def update_note(workspace: Workspace, live: Incident, after_any_failure: bool = False) -> State | None:
    """Write the note if something is lost, or remove it if nothing is open. Returns the new state if one was pushed.

    With `after_any_failure`, an unfinished plan gets a note even if nothing is lost. A failure to write the note is
    printed and not raised, so that it changes no exit code.
    """
    state = live.evidence.state
    if state is None or isinstance(state.note, UnreadableNote) or not _may_edit(workspace, live, state):
        return None
    note = note_for(live.findings, Timeline(live.evidence, state))
    has_a_note_already = live.evidence.note is not None and not live.evidence.note_is_a_copy
    is_open = note and (note.replacements or note.updates or note.actions or note.orphans or note.is_unfinished)
    is_called_for = note and (note.has_a_loss or has_a_note_already or (after_any_failure and note.is_unfinished))
    wanted = note if is_open and is_called_for else None
    if wanted == state.note:
        return None
    # In a Terragrunt unit with no other output, the note would turn off the mock_outputs of the units that use it.
    if wanted and not state.outputs and _is_a_terragrunt_unit(workspace):
        workspace.say(messages.no_note_in_this_unit())
        return None
    try:
        return _push(workspace, state, wanted)
    except (TfmendError, OSError):
        workspace.say(messages.note_not_written(was_to_be_removed=wanted is None))
        return None


def remove_note(workspace: Workspace, state: State) -> None:
    _push(workspace, state, None)


def _may_edit(workspace: Workspace, live: Incident, state: State) -> bool:
    """Whether tfmend may push a note.

    It may not while there is an unsaved state, which could then no longer be pushed, nor under -state, since `state
    push` has no such flag. TFMEND_NOTE=none turns the note off.
    """
    is_off = os.environ.get("TFMEND_NOTE") == NONE or workspace.selection.state
    is_unsaved = live.evidence.stale_backend or blocking(live.findings.leftovers, Activity.NEW_WORK)
    return not (is_off or is_unsaved or state.is_unwritten)


def _is_a_terragrunt_unit(workspace: Workspace) -> bool:
    folder = Folder(workspace.engine.folder)
    return workspace.engine.is_terragrunt or Folder(folder.unit).uses_terragrunt


def _push(workspace: Workspace, state: State, note: Note | None) -> State:
    """Push the state with this note, or with no note, and return the state afterwards.

    The note must hold the serial that the state has after the push. That is guessed, and a wrong guess is pushed again.
    """
    if note and not state.note:
        _keep_the_local_backup(workspace, state)
    after = _push_once(workspace, state, note, rise=2)
    # OpenTofu's local backend raises the serial by one more than the other backends do.
    rise = (after.serial or 0) - (state.serial or 0)
    if note and isinstance(after.note, Note) and after.note.serial != after.serial and after.same_objects(state):
        after = _push_once(workspace, after, note, rise)
    return after


def _push_once(workspace: Workspace, state: State, note: Note | None, rise: int) -> State:
    stamped = note and structs.replace(note, serial=(state.serial or 0) + rise)
    push_edited_state(workspace, with_note(state.raw, stamped))
    after = workspace.pull()
    if after.note == stamped:  # otherwise somebody else's apply has come in between
        workspace.writer.wrote(state.serial, after)
    return after


def _keep_the_local_backup(workspace: Workspace, state: State) -> None:
    """Copy terraform.tfstate.backup to the store.

    That file is the only copy of the state from before the apply, and a push overwrites it.
    """
    local = Folder(workspace.engine.folder).local_state(workspace.writer.store.workspace)
    if local and (backup := Path(f"{local}.backup")).is_file():
        write_private(workspace.writer.records(state.lineage).local_backup, backup.read_bytes())
