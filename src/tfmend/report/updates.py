"""The sentences about updates that failed.

A provider may save an update's new values in the state although the update failed, so that the next plan shows no
change. tfmend can rewind such an update: it puts the old values back in the state, and the next plan has the update
again.
"""

from collections.abc import Iterator, Mapping, Sequence

from tfmend.core.updates import Update, UpdateReason
from tfmend.core.verdicts import Verdict
from tfmend.read.address import Address
from tfmend.recover.planning.rewinding import RewindBlocker
from tfmend.report import typed
from tfmend.report.lines import MAX_SHOWN, Line, aside, listing
from tfmend.text import plural, some_of

BY_HAND = (
    "Check the real object. If it lacks the change, make that there, or change the value again in the configuration. "
    "`tfmend accept ADDRESS` then ends this."
)
TO_DECIDE = {
    Verdict.AT_RISK: "Pass `--next-plan now`, which makes a plain plan. `tfmend resume` does that first.",
    Verdict.UNKNOWN: (
        "Check the real object. If it lacks the change, run `tfmend rewind --include ADDRESS` and apply again. "
        "If it has it, run `tfmend accept ADDRESS`."
    ),
}
_REASONS = {
    UpdateReason.NOT_IN_NEW_PLAN: "Its update failed, state took the new {}, and a later plan shows no change there.",
    UpdateReason.SAVED: "Its update failed, but the state has the new {}. No plan redoes what a refresh cannot read.",
    UpdateReason.MAYBE_SAVED: (
        "Its update failed, and state may have the new {}. No plan redoes what a refresh cannot read."
    ),
    UpdateReason.UNCONFIRMED: (
        "State has the new {}, but a provider saves that even if the call fails, and no log shows that it succeeded."
    ),
    UpdateReason.MAYBE_MADE_SINCE: "Its update failed, but a later write of the state may have made it.",
    UpdateReason.IN_NEW_PLAN: "Its update failed, and a later plan has it again.",
    UpdateReason.REWOUND: "Its update failed, and tfmend has put the old {} back in state, so any plan has it.",
    UpdateReason.TO_BE_REPLACED: "Its update failed, but the object is to be replaced.",
    UpdateReason.MADE_LATER: "Its update failed, and a later apply has made it or made it unnecessary.",
    UpdateReason.CHANGED_SINCE: "Its update failed, and state has other values by now.",
    UpdateReason.REPLACED: "Its update failed, and the object has been replaced since.",
}
_REWIND_BLOCKERS = {
    RewindBlocker.NO_OLD_VALUES: "neither a saved plan nor the state's history has its old values",
    RewindBlocker.OTHER_SCHEMA: "its provider's schema has changed since",
    RewindBlocker.UNTYPED: "its old values are known only from `show -json`, which drops their types",
}


def reason(update: Update) -> str:
    """The sentence that says why the update got its verdict."""
    return _REASONS[update.reason].format(some_of(update.attributes, 8) if update.attributes else "values")


def still_lost(updates: Sequence[Update], has_tried: bool = False) -> Iterator[Line]:
    """Warnings about the failed updates that a plain plan may not make again.

    With `has_tried`, tfmend has just tried to rewind these updates, so the warning says that they cannot be rewound.
    """
    if addresses := list(dict.fromkeys(update.address for update in updates if update.can_rewind and not has_tried)):
        how = "`tfmend resume` or `tfmend apply --rewind` makes that again, and --forgive ADDRESS drops it."
        yield aside(f"A plain plan may never redo the failed update of {some_of(addresses)}. {how}", "yellow")
    if addresses := list(dict.fromkeys(update.address for update in updates if has_tried or not update.can_rewind)):
        yield aside(f"The failed update of {some_of(addresses)} cannot be rewound. {BY_HAND}", "yellow")


def to_rewind(objects: Mapping[Address, Sequence[str]]) -> Iterator[Line]:
    """Lists what a rewind will change. `objects` has the names of the attributes for each instance."""
    yield aside(f"To make {plural(len(objects), 'failed update')} again, state must get back the old values of:")
    yield from listing([f"{address}: {some_of(names, 8)}" for address, names in objects.items()])


def not_rewound(address: Address, why: RewindBlocker) -> Iterator[Line]:
    yield aside(f"{address} is not rewound: {_REWIND_BLOCKERS[why]}. {BY_HAND}", "yellow")


def rewound(addresses: Sequence[Address], backup: object) -> Iterator[Line]:
    where = f"The earlier state stays in {backup} until nothing is unfinished."
    yield aside(
        f"Rewound {some_of(addresses)}. {where if backup else 'No backup is kept, since it would not be encrypted.'}"
    )


def passed_over(plan: str, addresses: Sequence[Address]) -> tuple[str, str, str]:
    """The error for a saved plan that lacks a failed update, when that update cannot be rewound."""
    update = f"the failed update of {some_of(addresses)}"
    problem = f"it passes over {update}, which cannot be rewound here, so nothing was applied"
    accept = typed.command(("tfmend", "accept", *map(str, addresses[:MAX_SHOWN])))
    step = (
        "Resume the failed plan first, since it holds the old values, and then plan again. If that plan is gone, "
        f"change the value again in the configuration, or make the change by hand and run `{accept}`."
    )
    return plan, problem, step


def no_record_to_rewind_by(addresses: Sequence[Address]) -> tuple[str, str, str]:
    """The error for a rewind with nobody to ask, when something else has written the state since the update failed."""
    problem = "the update failed, but the state has been written since, so it was not rewound"
    return some_of(addresses), problem, "Run `tfmend resume` without --auto-approve, or `tfmend rewind`."
