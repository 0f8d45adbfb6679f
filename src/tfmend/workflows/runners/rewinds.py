"""Rewinding failed updates: state pull, a private backup, and state push with no -force."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from tfmend.address import Address
from tfmend.engine.signals import uninterrupted
from tfmend.errors import TfmendError
from tfmend.evidence.formats import json_bytes
from tfmend.evidence.state import State, read_state
from tfmend.recovery.operations import Rewind
from tfmend.recovery.policy import Activity
from tfmend.recovery.rewinding import OldValues, hindrance, rewound
from tfmend.report import updates as words
from tfmend.sources.files import write_private
from tfmend.sources.folder import Folder
from tfmend.sources.states import PULLED, is_encrypted
from tfmend.verdicts.rules import Verdict
from tfmend.verdicts.updates import Update
from tfmend.workflows.execution import Execution
from tfmend.workflows.incident import Incident
from tfmend.workflows.past import earlier_states


def rewind(execution: Execution, operation: Rewind) -> int | None:
    if not _due(execution.live, operation):
        return None
    execution.stop_if_blocked(Activity.REWIND)
    live = execution.live
    if any(each.verdict is Verdict.AT_RISK for each in _due(live, operation)):
        # If that fails, they are rewound all the same: a refresh corrects each value that it can read.
        execution.fresh_plan = execution.plan_unseen(execution.with_variables(operation.arguments))
        live = live.with_next_plan(execution.fresh_plan)
    if not (objects := _old_values(execution, live, _due(live, operation))):
        return None
    execution.say(words.to_rewind({address: old.names for address, old in objects.items()}))
    execution.ask(Rewind(tuple(objects)))
    with uninterrupted() as signals:
        _push(execution, objects)
    execution.interrupted |= bool(signals)
    return 0


def _due(live: Incident, operation: Rewind) -> list[Update]:
    """By the addresses that the state has, since a `moved` block may not be applied yet."""
    named, objects = set(operation.addresses), live.evidence.objects
    return [
        each if each.address in objects else each._replace(address=each.failed.address)
        for each in live.findings.to_redo
        if each.can_rewind and not named.isdisjoint((each.address, each.failed.address))
    ]


def _old_values(execution: Execution, live: Incident, due: Sequence[Update]) -> dict[Address, OldValues]:
    state, found = live.evidence.state, dict[Address, OldValues]()
    for update in due:
        if update.address in found or state is None or (item := state.objects.get(update.address)) is None:
            continue
        prior = update.failed.attempt.plan.prior()
        before = prior.objects.get(update.failed.address) if prior else None
        old = OldValues(before, update.attributes) if before else next(_from_history(live, state, update), None)
        if why := hindrance(old, item):
            execution.say(words.not_rewound(update.address, why))
        elif old:
            found[update.address] = old
    return found


def _from_history(live: Incident, state: State, update: Update) -> Iterator[OldValues]:
    """The same object's earlier values, newest first. Unless the update is lost, those may be of another one."""
    item = state.objects[update.address]
    now, backup = state.attributes(item), filter(None, [live.evidence.backup])
    versions = earlier_states(live.selection, Path(live.place.folder), live.store.workspace)
    for past in chain(versions, backup) if update.verdict is Verdict.LOST else ():
        old = past.objects.get(update.address) or past.objects.get(update.failed.address)
        if old is None or old.id != item.id or past.lineage != state.lineage:
            return
        then = past.attributes(old)
        if names := [each for each in update.attributes if then.get(each) != now.get(each)]:
            yield OldValues(old, names)


def _push(execution: Execution, objects: dict[Address, OldValues]) -> None:
    live, engine, writer = execution.live, execution.engine, execution.writer
    known, pulled = live.evidence.state, engine.capture("state", "pull")
    state = read_state(PULLED, pulled)
    if known is None or (state.lineage, state.serial) != (known.lineage, known.serial):
        step = "Nothing was changed. Run this again."
        raise TfmendError("the state", "it is not the one that the rewind was worked out from", step)
    # `state pull` decrypts, so an encrypted file is copied as it is.
    local = Folder(Path(live.place.folder)).local_state(writer.store.workspace)
    backup = writer.ledger(state.lineage).rewind_backup
    write_private(backup, local.read_bytes() if local and is_encrypted(local) else pulled)
    write_private(path := writer.scratch / "rewound.tfstate", rewound(json_bytes(pulled), objects))
    with execution.writing_state():
        try:
            engine.capture("state", "push", str(path))
        except TfmendError as error:
            step = "Someone may hold its lock, or have written it meanwhile. Run this again."
            raise TfmendError("the state", f"it was not rewound: `state push` failed ({error.problem})", step) from None
        finally:
            path.unlink()
    if after := execution.live.evidence.state:
        writer.note_rewound({address: old.names for address, old in objects.items()}, after)
    execution.known = execution.fresh_plan = None
    execution.say(words.rewound(list(objects), backup))
