"""Which instances each plan owed a replacement, and because of which triggers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum

from msgspec import Struct

from tfmend.core.firing import MAYBE, NO, YES, Chance, fires, planned_diff, replacement_diff
from tfmend.core.graph import Trigger, TriggerGraph
from tfmend.read.address import Address
from tfmend.read.config.modules import Config
from tfmend.read.engines import EngineVersion
from tfmend.read.log.run import Ending
from tfmend.read.plan.plan import REPLACING, Action, Change, Coverage, Plan, Reason
from tfmend.read.state import State
from tfmend.read.tripwires import is_wire
from tfmend.runs.evidence import Apply, Evidence
from tfmend.runs.progress import progress_of

MAX_NAMED_INSTANCES = 5
"""When more instances of one resource fired, the resource is named instead."""


class Origin(Enum):
    TRIGGERED = "the plan replaced it because of a trigger"
    REQUESTED = "the plan replaced it because of -replace"
    DROPPED = "the plan had the trigger's reason but no replacement"
    UNTARGETED = "targeting kept it out of the plan in which its trigger fired"
    NOT_SHOWN = "its trigger fired in a plan whose evidence does not show it"
    HALF_BUILT = "the run was killed while its provisioner ran"
    GAP = "its trigger changed in an apply that no run accounts for"
    TRIPWIRE = "its tripwire shows that its trigger fired after it was created"
    UNRECOGNISED = "the plan has an action for it that tfmend does not know"


LEFT_OUT = (Origin.UNTARGETED, Origin.NOT_SHOWN)


class ExpectedReplacement(Struct, frozen=True):
    address: Address
    apply: Apply | None
    """None for a gap, a tripwire, or a plan that only the note knows of."""
    origin: Origin
    triggers: tuple[Address, ...]
    certain: bool = True
    since: str = ""
    """For a gap, the known state that it follows."""
    is_from_a_copy: bool = False
    """Only a saved plan's copy of the note shows it."""


def guessed_triggers(
    applies: Sequence[Apply], config: Config | None, state: State | None
) -> dict[Address, list[Trigger]]:
    """Where the configuration does not give an instance's triggers: all that it depends on in its own module."""
    guesses = {}
    for plan, _ in applies:
        for address, change in plan.changes.items():
            if change.reason is Reason.TRIGGERED and not (_has_rule(config, address) or is_wire(address)):
                item = state.objects.get(address) if state else None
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


def expected_of(
    evidence: Evidence, apply: Apply, graph: TriggerGraph, renamed: Mapping[Address, Address]
) -> Iterator[ExpectedReplacement]:
    """What one attempt owed. `renamed` leads from its addresses to those of a later configuration's graph."""
    plan, walk = apply.plan, _Walk(evidence, apply, graph, renamed)
    yield from walk.left_out.values()
    for address in apply.run.in_flight if apply.run else ():
        if progress_of(apply, address).was_killed_provisioning:
            yield ExpectedReplacement(address, apply, Origin.HALF_BUILT, ())
    for address, change in plan.changes.items():
        if (change.acts or change.reason is not Reason.OTHER) and not is_wire(address):
            now = renamed.get(address, address)
            origin = _origin(change, plan, now in graph.listed)
            if origin and now not in walk.left_out:
                yield ExpectedReplacement(
                    address, apply, origin, walk.triggers_of(now), origin is not Origin.UNRECOGNISED
                )


def expected_in(plan: Plan, config: Config, engine: EngineVersion) -> Iterator[ExpectedReplacement]:
    """What a plan would owe if it were applied, apart from what is tainted and so comes back by itself."""
    prior = plan.prior()
    objects = prior.objects if prior else {}
    graph = TriggerGraph(dict.fromkeys((*plan.changes, *objects)), config, {}, prior)
    expectations = expected_of(Evidence(config=config, engine=engine), Apply(plan, None), graph, {})
    return (each for each in expectations if not (each.address in objects and objects[each.address].tainted))


class _Walk:
    """Which triggers fired in one plan, and which of their dependents it does not hold."""

    def __init__(
        self, evidence: Evidence, apply: Apply, graph: TriggerGraph, renamed: Mapping[Address, Address]
    ) -> None:
        self._evidence, self._apply, self._graph = evidence, apply, graph
        self._plan = plan = apply.plan
        if renamed:
            self._plan = replace(plan, changes={renamed.get(old, old): change for old, change in plan.changes.items()})
        self._fired: dict[Trigger, tuple[Chance, tuple[Address, ...]]] = {}
        self.left_out: dict[Address, ExpectedReplacement] = {}
        hidden = _may_hide_dependents(apply)
        for node in graph.in_order:
            if isinstance(node, Trigger):
                chances = {member: chance for member in graph.members[node] if (chance := self._fires(member, node))}
                named = tuple(chances) if len(chances) <= MAX_NAMED_INSTANCES else (node.target,)
                self._fired[node] = max(chances.values(), default=NO), named
            elif hidden and node in graph.listed and _could_be_left_out(node, self._plan, evidence):
                self._owe(node, hidden)

    def triggers_of(self, address: Address) -> tuple[Address, ...]:
        named = [each for trigger in self._graph.listed.get(address, ()) for each in self._fired[trigger][1]]
        return tuple(dict.fromkeys(named))

    def _owe(self, address: Address, hidden: Chance) -> None:
        chance = max((self._fired[each][0] for each in self._graph.listed[address] if not each.guessed), default=NO)
        if chance and (YES in (chance, hidden) or self._was_not_refreshed(address)):
            origin = Origin.UNTARGETED if self._plan.coverage is Coverage.TARGETED else Origin.NOT_SHOWN
            self.left_out[address] = ExpectedReplacement(
                address, self._apply, origin, self.triggers_of(address), chance is hidden is YES
            )

    def _was_not_refreshed(self, address: Address) -> bool:
        """Whether a cut log skips its refresh. The word on targeting comes last, so such a log can lack it."""
        run = self._apply.run
        return run is not None and run.ending is Ending.NONE and bool(run.refreshed) and address not in run.refreshed

    def _fires(self, member: Address, trigger: Trigger) -> Chance:
        config, engine = self._evidence.config, self._evidence.engine
        if change := self._plan.changes.get(member):
            return fires(planned_diff(change), trigger.path, engine) if change.acts else NO
        if member not in self.left_out or not self.left_out[member].certain:
            return NO
        # What only may follow is left to the cascade of the recovery plan.
        return (
            YES
            if fires(replacement_diff(config.block(member) if config else None), trigger.path, engine) is YES
            else NO
        )


def _origin(change: Change, plan: Plan, has_triggers: bool) -> Origin | None:
    if change.action is Action.UNRECOGNISED:
        concerned = has_triggers or change.reason in (Reason.TRIGGERED, Reason.REQUESTED)
        return Origin.UNRECOGNISED if concerned and plan.coverage is not Coverage.INFERRED else None
    if change.action in REPLACING:
        if change.reason is Reason.TRIGGERED:
            return Origin.TRIGGERED
        return Origin.REQUESTED if change.reason is Reason.REQUESTED else None
    return Origin.DROPPED if change.is_dropped else None


def _may_hide_dependents(apply: Apply) -> Chance:
    """How sure it is that a dependent which is missing from the plan, though its trigger fired, is owed."""
    plan = apply.plan
    if plan.coverage is Coverage.WHOLE:
        # A printed plan does not show a dropped replacement, but nor does it show that the configuration has changed.
        return NO if plan.lists_no_ops else MAYBE
    if plan.coverage is Coverage.INFERRED and apply.applied_all:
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
