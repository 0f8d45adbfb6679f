"""Which of a recovery's replacements and actions are still to be made, now that it runs."""

from collections.abc import Collection, Iterable
from enum import Enum, auto

from tfmend.core.actions.verdicts import JudgedAction
from tfmend.core.expected import Origin
from tfmend.core.findings import Findings, Replacement
from tfmend.core.verdicts import Verdict
from tfmend.read.address import Address
from tfmend.runs.approved import Approved, Record
from tfmend.runs.evidence import Evidence, RecordedAs
from tfmend.runs.identity import generated_at
from tfmend.runs.timeline import Timeline


class Need(Enum):
    DUE = auto()
    COMING = auto()
    """Any plain plan replaces it."""
    DONE = auto()
    UNKNOWN = auto()


def needs_of(
    addresses: Iterable[Address], live: Findings, evidence: Evidence, included: Collection[Address], as_of: int | None
) -> dict[Address, Need]:
    """How each stands, by its present address. The recovery was worked out from the serial `as_of`."""
    if evidence.state is None:
        return dict.fromkeys(addresses, Need.UNKNOWN)
    timeline = Timeline(evidence, evidence.state)
    known = {each.expected.address: each for each in live.replacements} | {
        each.address: each for each in live.replacements
    }
    found = {}
    for address in addresses:
        unfinished = known.get(address)
        if unfinished and unfinished.verdict is Verdict.PENDING:
            standing = Need.COMING
        elif address in included:
            standing = _of_included(unfinished.address if unfinished else address, timeline, as_of)
        else:
            standing = _of_lost(unfinished, timeline, as_of)
        found[unfinished.address if unfinished else address] = standing
    return found


def need_of_action(invocations: Iterable[JudgedAction], is_included: bool) -> Need:
    verdicts = {each.verdict for each in invocations}
    if Verdict.LOST in verdicts:
        return Need.DUE
    if Verdict.UNKNOWN in verdicts:
        return Need.DUE if is_included else Need.UNKNOWN
    return Need.COMING if Verdict.PENDING in verdicts else Need.DONE


def _of_lost(unfinished: Replacement | None, timeline: Timeline, as_of: int | None) -> Need:
    if unfinished is None or unfinished.verdict is Verdict.DONE:
        return Need.DONE
    if unfinished.verdict is Verdict.UNKNOWN:
        return Need.UNKNOWN
    is_hidden = _others_wrote(timeline, as_of) and not generated_at(
        timeline.state, unfinished.address, timeline.evidence.newest_config
    )
    return Need.UNKNOWN if is_hidden else Need.DUE


def _of_included(address: Address, timeline: Timeline, as_of: int | None) -> Need:
    """How one stands that the user included. Their word was about the object that was there then."""
    item, recorded = timeline.current(address), timeline.recorded_work.get(address)
    if item is None:
        return Need.DONE
    if item.tainted:
        return Need.COMING
    if recorded and recorded.recorded_as is RecordedAs.REPLACED and (recorded.serial or 0) >= (as_of or 0):
        return Need.DONE
    return Need.UNKNOWN if _others_wrote(timeline, as_of) else Need.DUE


def _others_wrote(timeline: Timeline, as_of: int | None) -> bool:
    """Whether anything but tfmend in this folder has written the state since."""
    state, own = timeline.state, timeline.evidence.writes_from_here
    return as_of is not None and state.serial != as_of and not (own and own.cover(as_of, state))


# MERGED: Which lost replacements tfmend may make when there is nobody to ask.


def may_replace_unasked(findings: Findings, timeline: Timeline, included: Collection[Address] = ()) -> set[Address]:
    """Those that a record proves, and those that the user's flags approve."""
    record, left_alone, note = Approved(timeline).record, findings.left_alone, timeline.evidence.note
    is_asked_for = findings.audit is not None and findings.audit.is_asked_for
    noted = {item.address for item in note.replacements} if note else set()
    tainted_by_tfmend = set(findings.tainted)

    def is_proven(lost: Replacement) -> bool:
        is_noted = lost.expected.apply is None or lost.address in noted
        if record is Record.CURRENT or (is_noted and timeline.note_is_current) or lost.address in tainted_by_tfmend:
            return True
        # Once the record has expired, somebody may have replaced it. Only a generated id would show that.
        has_a_trace = generated_at(timeline.state, lost.address, timeline.evidence.newest_config)
        return lost.expected.origin is Origin.TRIPWIRE or ((is_noted or record is Record.EXPIRED) and bool(has_a_trace))

    found = (lost for lost in findings.to_hold if lost.address not in left_alone)
    return {*included, *(lost.address for lost in found if is_asked_for or is_proven(lost))}
