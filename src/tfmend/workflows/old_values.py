"""Finding the values that an object had before its update failed: in the saved plan, or in the state's past."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from tfmend.address import Address
from tfmend.evidence.state import State
from tfmend.recovery.rewinding import Hindrance, OldValues, hindrance
from tfmend.sources.states import backup_of
from tfmend.verdicts.rules import Verdict
from tfmend.verdicts.updates import Update
from tfmend.workflows.incident import Incident
from tfmend.workflows.past import earlier_states


def old_values_of(
    live: Incident, updates: Sequence[Update]
) -> tuple[dict[Address, OldValues], dict[Address, Hindrance]]:
    """The old values of those that can be rewound, and why the others cannot. Both go by the state's addresses."""
    state, found, hindered = live.evidence.state, dict[Address, OldValues](), dict[Address, Hindrance]()
    for update in (update for update in updates if update.can_rewind):
        # A `moved` block may not be applied yet.
        address = update.address if update.address in live.evidence.objects else update.planned_address
        if address in found or state is None or (item := state.objects.get(address)) is None:
            continue
        prior = update.failed.attempt.plan.prior() if update.failed else None
        before = prior.objects.get(update.planned_address) if prior else None
        old = (
            OldValues(before, update.attributes) if before else next(_from_history(live, state, address, update), None)
        )
        if why := hindrance(old, item):
            hindered[address] = why
        elif old:
            found[address] = old
    return found, hindered


def _from_history(live: Incident, state: State, address: Address, update: Update) -> Iterator[OldValues]:
    """The same object's earlier values, newest first. If a plan may still make the update, those may be of another."""
    item = state.objects[address]
    now = state.attributes(item)
    versions = earlier_states(live.selection, Path(live.place.folder), live.store.workspace)
    backups = filter(None, (live.evidence.backup, backup_of(state, live.store.ledger(state.lineage).local_backup)))
    for past in chain(versions, backups) if update.verdict is not Verdict.AT_RISK else ():
        old = past.objects.get(address) or past.objects.get(update.planned_address)
        if old is None or old.id != item.id or past.lineage != state.lineage:
            return
        then = past.attributes(old)
        if names := [name for name in update.attributes if then.get(name) != now.get(name)]:
            yield OldValues(old, names)
