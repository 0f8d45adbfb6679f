"""Ending a doubt, or a loss that is harmless, on the user's word."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tfmend.address import Address
from tfmend.errors import TfmendError
from tfmend.evidence.note import UnreadableNote
from tfmend.evidence.wires import tripped
from tfmend.report import messages
from tfmend.report.progress import Watcher, unwatched
from tfmend.sources.accepted import record_accepted
from tfmend.sources.selection import Selection
from tfmend.sources.store_writer import writing
from tfmend.text import some_of
from tfmend.verdicts.findings import Findings
from tfmend.verdicts.rules import Verdict
from tfmend.workflows.bookkeeping import close_if_settled, follow, forgive
from tfmend.workflows.incident import Incident, load
from tfmend.workflows.steps.note import remove_note, update_note
from tfmend.workflows.workspace import Say, opened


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
    addresses = addresses or _in_doubt(findings)
    instances = [each for each in addresses if not each.is_action]
    path = record_accepted(instances, Path(incident.place.folder), state.lineage, state.serial) if instances else None
    if incident.evidence.attempts or incident.evidence.checkpoint or state.note:
        findings = _settled_here(incident, addresses, is_everything).findings
    if state.note and not selection.state:
        _take_out_of_the_note(incident, is_everything, say)
    lost = (*findings.to_replace, *(each.address for each in findings.to_redo))
    return Accepted(addresses, path, [each for each in lost if each not in addresses])


def _in_doubt(findings: Findings) -> list[Address]:
    unknown = (each.address for each in findings.having(Verdict.UNKNOWN))
    actions = (each.callee.action for each in findings.actions if each.verdict is Verdict.UNKNOWN)
    updates = [each.address for each in findings.updates if each.verdict is Verdict.UNKNOWN]
    sure = {each.address for each in findings.owed_updates if each.verdict is not Verdict.UNKNOWN}
    sure |= {each.address for each in findings.to_hold}
    sure |= {each.action for each in findings.to_invoke}
    found = (*unknown, *updates, *actions, *findings.duplicated, *(each.dependent for each in findings.gaps.findings))
    return [each for each in dict.fromkeys(found) if each not in sure]


def _settled_here(incident: Incident, addresses: Sequence[Address], is_everything: bool) -> Incident:
    """The file goes by serials, which a log lacks, and knows no action. So the store gets receipts too."""
    with writing(incident.store) as writer:
        follow(writer, incident)
        forgive(writer, addresses, incident)
        after = load(incident.selection, needs_a_run=False)
        if not incident.selection.state:  # a copy may be old, and must not cost a kept run
            close_if_settled(writer, after, is_accepted=is_everything)
    return after


def _take_out_of_the_note(incident: Incident, is_everything: bool, say: Say) -> None:
    with opened(incident, say) as workspace:
        live = workspace.read()
        if is_everything and live.timeline.state.note is UnreadableNote.DAMAGED:
            remove_note(workspace, live.timeline.state)
            say(messages.damaged_note_removed())
        elif pushed := update_note(workspace, live):
            close_if_settled(workspace.writer, workspace.read(pushed), is_accepted=is_everything)
