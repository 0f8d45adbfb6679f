"""`tfmend accept`: the user says that an unknown object, or a harmless loss, is fine as it is."""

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
from tfmend.recover.records import close_if_done, follow, record_acceptance
from tfmend.recover.steps.note import remove_note, update_note
from tfmend.recover.workspace import Say, opened
from tfmend.report import messages
from tfmend.report.spinner import Watcher, unwatched
from tfmend.system.root.accepted import record_accepted
from tfmend.system.root.selection import Selection
from tfmend.system.store_writer import writing
from tfmend.text import some_of


class Accepted(NamedTuple):
    """What `tfmend accept` did, for its report."""

    addresses: Sequence[Address]
    shared_in: Path | None
    """The file to commit, so that colleagues get the decision too. None if no instance was accepted."""
    still_lost: Sequence[Address]


def accept(selection: Selection, addresses: Sequence[Address], say: Say, at: Watcher = unwatched) -> Accepted:
    """Accept the addresses. With none given, accept all that is unknown or not checked, and nothing that is lost."""
    incident = load(selection, at=at, needs_a_run=False)
    findings, state, is_everything = incident.findings, incident.evidence.state, not addresses
    if state is None or state.serial is None:
        step = "Run this in the initialised folder, or pass the raw state with --state."
        raise TfmendError(str(incident.place.folder), "it has no state with a serial", step)
    known = findings.addresses | findings.cascade.graph.listed.keys()
    if strangers := [address for address in addresses if address not in known]:
        raise TfmendError(some_of(strangers), "there is nothing to accept", "Give an address as the report prints it.")
    if wired := [address for address in tripped(state) if address in addresses]:
        step = "Run `tfmend apply --forgive ADDRESS`, which resets it."
        raise TfmendError(some_of(wired), "a tripwire has tripped, and the state records that", step)
    addresses = addresses or _unknown_addresses(findings)
    instances = [address for address in addresses if not address.is_action]
    path = record_accepted(instances, Path(incident.place.folder), state.lineage, state.serial) if instances else None
    if incident.evidence.applies or incident.evidence.checkpoint or state.note:
        findings = _record_in_the_store(incident, addresses, is_everything).findings
    if state.note and not selection.state:
        _take_out_of_the_note(incident, is_everything, say)
    lost = (*findings.to_replace, *(update.address for update in findings.to_redo))
    return Accepted(addresses, path, [address for address in lost if address not in addresses])


def _unknown_addresses(findings: Findings) -> list[Address]:
    """The instances and actions that tfmend cannot decide on, without any that also has work known to be unfinished."""
    unknown = (replacement.address for replacement in findings.having(Verdict.UNKNOWN))
    actions = (action.action_call.action for action in findings.actions if action.verdict is Verdict.UNKNOWN)
    updates = [update.address for update in findings.updates if update.verdict is Verdict.UNKNOWN]
    known = {update.address for update in findings.unfinished_updates if update.verdict is not Verdict.UNKNOWN}
    known |= {replacement.address for replacement in findings.required_replacements}
    known |= {call.action for call in findings.to_invoke}
    candidates = (
        *unknown,
        *updates,
        *actions,
        *findings.duplicated,
        *(finding.dependent for finding in findings.gaps.findings),
    )
    return [address for address in dict.fromkeys(candidates) if address not in known]


def _record_in_the_store(incident: Incident, addresses: Sequence[Address], is_everything: bool) -> Incident:
    """Record the acceptance in the store too, and return the incident afterwards.

    The shared file is not enough: it goes by serials, which a log does not have, and it cannot hold an action.
    """
    with writing(incident.store) as writer:
        follow(writer, incident)
        record_acceptance(writer, addresses, incident)
        after = load(incident.selection, needs_a_run=False)
        if not incident.selection.state:  # a --state file may be old, so no saved run is deleted on its word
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
