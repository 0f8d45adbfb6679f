"""Which replacements and actions a recovery still has to make, and which replacements it may make without asking.

A script may be run long after it was written, or twice. So each step asks here again, with the live state.
"""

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
    """Whether a replacement or an action is still needed."""

    DUE = auto()
    """The recovery has to make it."""
    COMING = auto()
    """Any plain plan makes it."""
    DONE = auto()
    UNKNOWN = auto()
    """Somebody may have made it already, and tfmend cannot tell."""


def needs_of(
    addresses: Iterable[Address], live: Findings, evidence: Evidence, included: Collection[Address], as_of: int | None
) -> dict[Address, Need]:
    """Whether each instance still needs replacing, keyed by its present address.

    `as_of` is the serial of the state that the recovery was worked out from.
    """
    if evidence.state is None:
        return dict.fromkeys(addresses, Need.UNKNOWN)
    timeline = Timeline(evidence, evidence.state)
    # An instance may have moved, so it is looked up by its old address as well as its present one.
    known = {item.expected.address: item for item in live.replacements} | {
        item.address: item for item in live.replacements
    }
    needs = {}
    for address in addresses:
        replacement = known.get(address)
        if replacement and replacement.verdict is Verdict.PENDING:
            need = Need.COMING
        elif address in included:
            need = _need_of_included(replacement.address if replacement else address, timeline, as_of)
        else:
            need = _need_of_lost(replacement, timeline, as_of)
        needs[replacement.address if replacement else address] = need
    return needs


def need_of_action(invocations: Iterable[JudgedAction], is_included: bool) -> Need:
    """Whether an action still needs invoking. --include turns an unknown action into one that is due."""
    verdicts = {invocation.verdict for invocation in invocations}
    if Verdict.LOST in verdicts:
        return Need.DUE
    if Verdict.UNKNOWN in verdicts:
        return Need.DUE if is_included else Need.UNKNOWN
    return Need.COMING if Verdict.PENDING in verdicts else Need.DONE


def may_replace_unasked(findings: Findings, timeline: Timeline, included: Collection[Address] = ()) -> set[Address]:
    """The unfinished replacements that tfmend may make with nobody to ask.

    Those are the ones that --include or an explicit --history approves, and the proven ones. A loss is proven by a
    current record or note, by tfmend's own taint, by a tripwire, or, after the record has expired, by a generated id
    that is still the old one.
    """
    record, left_alone, note = Approved(timeline).record, findings.left_alone, timeline.evidence.note
    is_asked_for = findings.audit is not None and findings.audit.is_asked_for
    noted = {item.address for item in note.replacements} if note else set()
    tainted_by_tfmend = set(findings.tainted)

    def is_proven(lost: Replacement) -> bool:
        is_noted = lost.expected.apply is None or lost.address in noted
        if record is Record.CURRENT or (is_noted and timeline.note_is_current) or lost.address in tainted_by_tfmend:
            return True
        # Once the record has expired, somebody may have replaced the object. Only a generated id would show that.
        has_a_trace = generated_at(timeline.state, lost.address, timeline.evidence.newest_config)
        return lost.expected.origin is Origin.TRIPWIRE or ((is_noted or record is Record.EXPIRED) and bool(has_a_trace))

    candidates = (lost for lost in findings.required_replacements if lost.address not in left_alone)
    return {*included, *(lost.address for lost in candidates if is_asked_for or is_proven(lost))}


def _need_of_lost(replacement: Replacement | None, timeline: Timeline, as_of: int | None) -> Need:
    if replacement is None or replacement.verdict is Verdict.DONE:
        return Need.DONE
    if replacement.verdict is Verdict.UNKNOWN:
        return Need.UNKNOWN
    # If somebody else has written the state, only a generated value, such as an id, would show a replacement.
    may_be_replaced = _others_wrote(timeline, as_of) and not generated_at(
        timeline.state, replacement.address, timeline.evidence.newest_config
    )
    return Need.UNKNOWN if may_be_replaced else Need.DUE


def _need_of_included(address: Address, timeline: Timeline, as_of: int | None) -> Need:
    """The need of an instance that --include names. That flag was about the object that was there at serial `as_of`."""
    item, recorded = timeline.current(address), timeline.recorded_work.get(address)
    if item is None:
        return Need.DONE
    if item.tainted:
        return Need.COMING
    if recorded and recorded.recorded_as is RecordedAs.REPLACED and (recorded.serial or 0) >= (as_of or 0):
        return Need.DONE
    return Need.UNKNOWN if _others_wrote(timeline, as_of) else Need.DUE


def _others_wrote(timeline: Timeline, as_of: int | None) -> bool:
    """Whether anything but tfmend in this folder has written the state since the serial `as_of`."""
    state, own_writes = timeline.state, timeline.evidence.writes_from_here
    return as_of is not None and state.serial != as_of and not (own_writes and own_writes.cover(as_of, state))
