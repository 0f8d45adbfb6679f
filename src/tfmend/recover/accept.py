"""Ending a doubt, or a loss that is harmless, on the user's word."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tfmend.core.findings import Findings
from tfmend.core.verdicts import Verdict
from tfmend.errors import TfmendError
from tfmend.incident.load import Incident, load
from tfmend.read.address import Address
from tfmend.read.note import UnreadableNote
from tfmend.read.tripwires import tripped
from tfmend.recover.records import close_if_done, follow, to_accept
from tfmend.recover.steps.note import remove_note, update_note
from tfmend.recover.workspace import Say, opened
from tfmend.report import messages
from tfmend.report.spinner import Watcher, unwatched
from tfmend.system.root.accepted import record_accepted
from tfmend.system.root.selection import Selection
from tfmend.system.store_writer import writing
from tfmend.text import some_of


class Accepted(NamedTuple):
    addresses: Sequence[Address]
    shared_in: Path | None
    """The file to commit. None if only this folder had to know."""
    still_lost: Sequence[Address]


def accept(selection: Selection, addresses: Sequence[Address], say: Say, at: Watcher = unwatched) -> Accepted:
    """Accept those, or with none named the present state: all that is in doubt, and nothing that is lost."""
    incident = load(selection, at=at, needs_a_run=False)
    findings, state, is_everything = incident.findings, incident.evidence.state, not addresses
    if state is None or state.serial is None:
        step = "Run this in the initialised folder, or pass the raw state with --state."
        raise TfmendError(str(incident.place.folder), "no state with a serial is there", step)
    if others := [each for each in addresses if each not in findings.addresses | findings.cascade.graph.listed.keys()]:
        raise TfmendError(some_of(others), "nothing can be owed there", "Give an address as the report prints it.")
    if wired := [each for each in tripped(state) if each in addresses]:
        step = "Run `tfmend apply --forgive ADDRESS`, which resets it."
        raise TfmendError(some_of(wired), "its tripwire has tripped, and that is kept in the state", step)
    addresses = addresses or _unknown_ones(findings)
    instances = [each for each in addresses if not each.is_action]
    path = record_accepted(instances, Path(incident.place.folder), state.lineage, state.serial) if instances else None
    if incident.evidence.applies or incident.evidence.checkpoint or state.note:
        findings = _accepted_here(incident, addresses, is_everything).findings
    if state.note and not selection.state:
        _take_out_of_the_note(incident, is_everything, say)
    lost = (*findings.to_replace, *(each.address for each in findings.to_redo))
    return Accepted(addresses, path, [each for each in lost if each not in addresses])


def _unknown_ones(findings: Findings) -> list[Address]:
    unknown = (each.address for each in findings.having(Verdict.UNKNOWN))
    actions = (each.action_call.action for each in findings.actions if each.verdict is Verdict.UNKNOWN)
    updates = [each.address for each in findings.updates if each.verdict is Verdict.UNKNOWN]
    sure = {each.address for each in findings.unfinished_updates if each.verdict is not Verdict.UNKNOWN}
    sure |= {each.address for each in findings.to_hold}
    sure |= {each.action for each in findings.to_invoke}
    found = (*unknown, *updates, *actions, *findings.duplicated, *(each.dependent for each in findings.gaps.findings))
    return [each for each in dict.fromkeys(found) if each not in sure]


def _accepted_here(incident: Incident, addresses: Sequence[Address], is_everything: bool) -> Incident:
    """The file goes by serials, which a log lacks, and knows no action. So the store gets receipts too."""
    with writing(incident.store) as writer:
        follow(writer, incident)
        to_accept(writer, addresses, incident)
        after = load(incident.selection, needs_a_run=False)
        if not incident.selection.state:  # a copy may be old, and must not cost a kept run
            close_if_done(writer, after, is_accepted=is_everything)
    return after


def _take_out_of_the_note(incident: Incident, is_everything: bool, say: Say) -> None:
    with opened(incident, say) as workspace:
        live = workspace.read()
        if is_everything and live.timeline.state.note is UnreadableNote.DAMAGED:
            remove_note(workspace, live.timeline.state)
            say(messages.damaged_note_removed())
        elif pushed := update_note(workspace, live):
            close_if_done(workspace.writer, workspace.read(pushed), is_accepted=is_everything)
