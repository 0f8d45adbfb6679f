"""Finding the values that an object had before its update failed: in the saved plan, or in an earlier state."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from tfmend.core.updates import Update
from tfmend.core.verdicts import Verdict
from tfmend.incident.load import Incident
from tfmend.incident.state_history import earlier_states
from tfmend.read.address import Address
from tfmend.read.state import State
from tfmend.recover.planning.rewinding import OldValues, RewindBlocker, rewind_blocker
from tfmend.system.root.states import backup_of


def old_values_of(
    live: Incident, updates: Sequence[Update]
) -> tuple[dict[Address, OldValues], dict[Address, RewindBlocker]]:
    """The old values for each update that can be rewound, and the reason for each that cannot.

    Both are keyed by the address that the object has in the state.
    """
    state, rewindable, blocked = live.evidence.state, dict[Address, OldValues](), dict[Address, RewindBlocker]()
    for update in (update for update in updates if update.can_rewind):
        # A `moved` block may not be applied yet.
        address = update.address if update.address in live.evidence.objects else update.planned_address
        if address in rewindable or state is None or (item := state.objects.get(address)) is None:
            continue
        prior = update.failed.apply.plan.prior() if update.failed else None
        before = prior.objects.get(update.planned_address) if prior else None
        old = (
            OldValues(before, update.attributes) if before else next(_from_history(live, state, address, update), None)
        )
        if why := rewind_blocker(old, item):
            blocked[address] = why
        elif old:
            rewindable[address] = old
    return rewindable, blocked


def _from_history(live: Incident, state: State, address: Address, update: Update) -> Iterator[OldValues]:
    """The values that this same object had in earlier states, newest first.

    An `at_risk` update gets none: a plan may still make that update, so the earlier values may be from before another.
    """
    item = state.objects[address]
    now = state.attributes(item)
    versions = earlier_states(live.selection, Path(live.place.folder), live.store.workspace)
    backups = filter(None, (live.evidence.backup, backup_of(state, live.store.records(state.lineage).local_backup)))
    for past in chain(versions, backups) if update.verdict is not Verdict.AT_RISK else ():
        old = past.objects.get(address) or past.objects.get(update.planned_address)
        if old is None or old.id != item.id or past.lineage != state.lineage:
            return
        then = past.attributes(old)
        if names := [name for name in update.attributes if then.get(name) != now.get(name)]:
            yield OldValues(old, names)
