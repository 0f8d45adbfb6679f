"""Which instances each plan owed a replacement, and because of which triggers."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from tfmend.address import Address
from tfmend.evidence.bundle import Attempt, Evidence
from tfmend.evidence.config.modules import Config
from tfmend.evidence.plan.model import REPLACING, Action, Change, Coverage, Plan, Reason
from tfmend.triggers.firing import MAYBE, NO, YES, Chance, change_fires, replacement_fires
from tfmend.triggers.graph import Trigger, TriggerGraph

MAX_NAMED_INSTANCES = 5
"""When more instances of one resource fired, the resource is named instead."""


class Origin(Enum):
    TRIGGERED = "the plan replaced it because of a trigger"
    REQUESTED = "the plan replaced it because of -replace"
    DROPPED = "the plan had the trigger's reason but no replacement"
    LEFT_OUT = "its trigger fired in a plan that does not hold it"
    UNRECOGNISED = "the plan has an action for it that tfmend does not know"


class Debt(NamedTuple):
    address: Address
    attempt: int
    origin: Origin
    triggers: tuple[Address, ...]
    certain: bool = True


def guessed_triggers(evidence: Evidence) -> dict[Address, list[Trigger]]:
    """Where the configuration does not give an instance's triggers: all that it depends on in its own module."""
    guesses = {}
    for plan, _ in evidence.attempts:
        for address, change in plan.changes.items():
            if change.reason is Reason.TRIGGERED and not _has_rule(evidence.config, address):
                item = evidence.state.objects.get(address) if evidence.state else None
                module = address.block.removesuffix(f"{address.type}.{address.name}")
                names = (
                    each.removeprefix(module).split(".")
                    for each in (item.dependencies if item else ())
                    if each.startswith(module)
                )
                guesses[address] = [
                    Trigger(Address(address.module, name[0], name[1]), guessed=True) for name in names if len(name) == 2
                ]
    return guesses


def _has_rule(config: Config | None, address: Address) -> bool:
    block = config.block(address) if config else None
    return bool(block and block.triggers)


def debts_of(evidence: Evidence, index: int, graph: TriggerGraph) -> Iterator[Debt]:
    plan = evidence.attempts[index].plan
    fired: dict[Trigger, tuple[Chance, tuple[Address, ...]]] = {}
    left_out: dict[Address, Debt] = {}

    def firing(member: Address, trigger: Trigger) -> Chance:
        if member in left_out and member not in plan.changes:
            # What only may follow is left to the cascade of the recovery plan.
            return (
                YES
                if left_out[member].certain and replacement_fires(evidence.config, member, trigger.path) is YES
                else NO
            )
        change = plan.changes.get(member)
        return change_fires(change, trigger.path, evidence.engine) if change else NO

    def triggers_of(address: Address) -> tuple[Address, ...]:
        named = [each for trigger in graph.listed.get(address, ()) for each in fired[trigger][1]]
        return tuple(dict.fromkeys(named))

    hidden = _may_hide_dependents(evidence.attempts[index])
    for node in graph.in_order:
        if isinstance(node, Trigger):
            chances = {member: chance for member in graph.members[node] if (chance := firing(member, node))}
            named = tuple(chances) if len(chances) <= MAX_NAMED_INSTANCES else (node.target,)
            fired[node] = max(chances.values(), default=NO), named
        elif hidden and node in graph.listed and _could_be_left_out(node, plan, evidence):
            chance = max((fired[each][0] for each in graph.listed[node] if not each.guessed), default=NO)
            if chance and YES in (chance, hidden):
                left_out[node] = Debt(node, index, Origin.LEFT_OUT, triggers_of(node), chance is hidden)
    yield from left_out.values()
    for address, change in plan.changes.items():
        if change.action is not Action.NO_OP or change.reason is not Reason.OTHER:
            origin = _origin(change, plan, address in graph.listed)
            if origin and address not in left_out:
                yield Debt(address, index, origin, triggers_of(address), origin is not Origin.UNRECOGNISED)


def _origin(change: Change, plan: Plan, has_triggers: bool) -> Origin | None:
    if change.action is Action.UNRECOGNISED:
        concerned = has_triggers or change.reason in (Reason.TRIGGERED, Reason.REQUESTED)
        return Origin.UNRECOGNISED if concerned and plan.coverage is not Coverage.INFERRED else None
    if change.action in REPLACING:
        return {Reason.TRIGGERED: Origin.TRIGGERED, Reason.REQUESTED: Origin.REQUESTED}.get(change.reason)
    dropped = change.reason is Reason.TRIGGERED and change.action in (Action.NO_OP, Action.UPDATE)
    return Origin.DROPPED if dropped else None


def _may_hide_dependents(attempt: Attempt) -> Chance:
    """How sure it is that a dependent which is missing from the plan, though its trigger fired, is owed."""
    plan = attempt.plan
    if plan.coverage is Coverage.WHOLE:
        # A printed plan does not show a dropped replacement, but nor does it show that the configuration has changed.
        return NO if plan.lists_no_ops else MAYBE
    if plan.coverage is Coverage.INFERRED and attempt.applied_all:
        return NO
    return YES


def _could_be_left_out(address: Address, plan: Plan, evidence: Evidence) -> bool:
    change = plan.changes.get(address)
    if plan.coverage is Coverage.INFERRED:
        return change is None or change.action is not Action.CREATE
    if change is not None:
        return not plan.lists_no_ops and change.action is Action.UPDATE and change.reason is not Reason.TRIGGERED
    prior = plan.prior()
    return address in prior.objects if prior else True
