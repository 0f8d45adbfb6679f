"""Which of a recovery's replacements and actions are still to be made, now that it runs."""

from collections.abc import Collection, Iterable
from enum import Enum, auto

from tfmend.address import Address
from tfmend.timeline.build import Timeline
from tfmend.timeline.identity import generated_at
from tfmend.timeline.records import Evidence, ReceiptKind
from tfmend.verdicts.actions.model import JudgedAction
from tfmend.verdicts.findings import Findings, Replacement
from tfmend.verdicts.rules import Verdict


class StillOwed(Enum):
    DUE = auto()
    COMING = auto()
    """Any plain plan replaces it."""
    PAID = auto()
    IN_DOUBT = auto()


def standings(
    addresses: Iterable[Address], live: Findings, evidence: Evidence, included: Collection[Address], as_of: int | None
) -> dict[Address, StillOwed]:
    """How each stands, by its present address. The recovery was worked out from the serial `as_of`."""
    if evidence.state is None:
        return dict.fromkeys(addresses, StillOwed.IN_DOUBT)
    timeline = Timeline(evidence, evidence.state)
    known = {each.debt.address: each for each in live.replacements} | {each.address: each for each in live.replacements}
    found = {}
    for address in addresses:
        owed = known.get(address)
        if owed and owed.verdict is Verdict.PENDING:
            standing = StillOwed.COMING
        elif address in included:
            standing = _of_included(owed.address if owed else address, timeline, as_of)
        else:
            standing = _of_owed(owed, timeline, as_of)
        found[owed.address if owed else address] = standing
    return found


def standing_of_action(invocations: Iterable[JudgedAction], is_included: bool) -> StillOwed:
    verdicts = {each.verdict for each in invocations}
    if Verdict.LOST in verdicts:
        return StillOwed.DUE
    if Verdict.UNKNOWN in verdicts:
        return StillOwed.DUE if is_included else StillOwed.IN_DOUBT
    return StillOwed.COMING if Verdict.PENDING in verdicts else StillOwed.PAID


def _of_owed(owed: Replacement | None, timeline: Timeline, as_of: int | None) -> StillOwed:
    if owed is None or owed.verdict is Verdict.DONE:
        return StillOwed.PAID
    if owed.verdict is Verdict.UNKNOWN:
        return StillOwed.IN_DOUBT
    is_hidden = _others_wrote(timeline, as_of) and not generated_at(
        timeline.state, owed.address, timeline.evidence.newest_config
    )
    return StillOwed.IN_DOUBT if is_hidden else StillOwed.DUE


def _of_included(address: Address, timeline: Timeline, as_of: int | None) -> StillOwed:
    """How one stands that the user included. Their word was about the object that was there then."""
    item, receipt = timeline.current(address), timeline.receipts.get(address)
    if item is None:
        return StillOwed.PAID
    if item.tainted:
        return StillOwed.COMING
    if receipt and receipt.settlement is ReceiptKind.REPLACED and (receipt.serial or 0) >= (as_of or 0):
        return StillOwed.PAID
    return StillOwed.IN_DOUBT if _others_wrote(timeline, as_of) else StillOwed.DUE


def _others_wrote(timeline: Timeline, as_of: int | None) -> bool:
    """Whether anything but tfmend in this folder has written the state since."""
    state, own = timeline.state, timeline.evidence.writes_from_here
    return as_of is not None and state.serial != as_of and not (own and own.cover(as_of, state))
