"""Which instances should an apply have replaced, and because of which triggers?

    # aws_api_gateway_rest_api.orders will be updated in-place
    # aws_api_gateway_deployment.orders will be replaced due to changes in replace_triggered_by

Here the plan itself says that the deployment is to be replaced. With `-target=aws_api_gateway_rest_api.orders` the
second line is missing, though the trigger fires all the same, and only the graph shows that. Both cases give an
`ExpectedReplacement`. Whether the replacement then happened is the question of old_or_new.py.
"""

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
"""If more instances of one resource than this fired a trigger, the findings name the resource instead."""


class Origin(Enum):
    """Why a replacement is expected."""

    TRIGGERED = "the plan replaced it because of a trigger"
    REQUESTED = "the plan replaced it because of -replace"
    DROPPED = "the plan had the trigger's reason but no replacement"
    UNTARGETED = "targeting kept it out of the plan in which its trigger fired"
    NOT_SHOWN = "its trigger fired in a plan whose evidence does not show it"
    HALF_BUILT = "the run was killed while its provisioner ran"
    GAP = "its trigger changed in an apply for which there is no plan or log"
    TRIPWIRE = "its tripwire shows that its trigger fired after it was created"
    UNRECOGNISED = "the plan has an action for it that tfmend does not know"


LEFT_OUT = (Origin.UNTARGETED, Origin.NOT_SHOWN)
"""The origins of a replacement that the plan does not list, although its trigger fired in that plan."""


class ExpectedReplacement(Struct, frozen=True):
    """One instance that should have been replaced. Nothing is said yet about whether it was."""

    address: Address
    apply: Apply | None
    """The apply that should have replaced it. None for a gap, a tripwire, or a plan that only the note tells of."""
    origin: Origin
    triggers: tuple[Address, ...]
    """The instances whose changes fired its triggers. Empty if none did, or if the evidence does not show them."""
    certain: bool = True
    """False if the trigger only may have fired, or if tfmend does not know the plan's action."""
    since: str = ""
    """For a gap, the name of the last known state before it."""
    is_from_a_copy: bool = False
    """The note is gone from the state, and only a saved plan's copy of the note shows this replacement."""


def expected_of(
    evidence: Evidence, apply: Apply, graph: TriggerGraph, renamed: Mapping[Address, Address]
) -> Iterator[ExpectedReplacement]:
    """The replacements that one apply should have made.

    `renamed` maps the plan's addresses to the graph's, for a graph that was built from a later configuration.
    """
    plan, fired = apply.plan, _FiredTriggers(evidence, apply, graph, renamed)
    yield from fired.left_out.values()
    for address in apply.run.in_flight if apply.run else ():
        if progress_of(apply, address).was_killed_provisioning:
            yield ExpectedReplacement(address, apply, Origin.HALF_BUILT, ())
    for address, change in plan.changes.items():
        if (change.acts or change.reason is not Reason.OTHER) and not is_wire(address):
            now = renamed.get(address, address)
            origin = _origin(change, plan, now in graph.listed)
            if origin and now not in fired.left_out:
                yield ExpectedReplacement(
                    address, apply, origin, fired.triggers_of(now), origin is not Origin.UNRECOGNISED
                )


def expected_in(plan: Plan, config: Config, engine: EngineVersion) -> Iterator[ExpectedReplacement]:
    """The replacements that a plan could lose if it were applied.

    Any plan replaces a tainted object, so none is listed.
    """
    prior = plan.prior()
    objects = prior.objects if prior else {}
    graph = TriggerGraph(dict.fromkeys((*plan.changes, *objects)), config, {}, prior)
    expected_replacements = expected_of(Evidence(config=config, engine=engine), Apply(plan, None), graph, {})
    return (
        expected
        for expected in expected_replacements
        if not (expected.address in objects and objects[expected.address].tainted)
    )


def guessed_triggers(
    applies: Sequence[Apply], config: Config | None, state: State | None
) -> dict[Address, list[Trigger]]:
    """Guess the triggers of instances that a plan replaces by trigger, where the configuration does not show them.

    The guess is every resource of the same module that the state lists among the instance's dependencies.
    """
    guesses = {}
    for plan, _ in applies:
        for address, change in plan.changes.items():
            if change.reason is Reason.TRIGGERED and not (_has_triggers(config, address) or is_wire(address)):
                item = state.objects.get(address) if state else None
                module = address.block.removesuffix(f"{address.type}.{address.name}")
                names = (
                    dependency.removeprefix(module).split(".")
                    for dependency in (item.dependencies if item else ())
                    if dependency.startswith(module)
                )
                guesses[address] = [
                    Trigger(Address(address.module, name[0], name[1]), guessed=True) for name in names if len(name) == 2
                ]
    return guesses


def _has_triggers(config: Config | None, address: Address) -> bool:
    block = config.block(address) if config else None
    return bool(block and block.triggers)


class _FiredTriggers:
    """Which triggers fired in one plan, and which of their dependents the plan leaves out (`left_out`)."""

    def __init__(
        self, evidence: Evidence, apply: Apply, graph: TriggerGraph, renamed: Mapping[Address, Address]
    ) -> None:
        self._evidence, self._apply, self._graph = evidence, apply, graph
        self._plan = plan = apply.plan
        if renamed:
            self._plan = replace(plan, changes={renamed.get(old, old): change for old, change in plan.changes.items()})
        self._fired: dict[Trigger, tuple[Chance, tuple[Address, ...]]] = {}
        self.left_out: dict[Address, ExpectedReplacement] = {}
        may_be_hidden = _may_hide_dependents(apply)
        for node in graph.in_order:
            if isinstance(node, Trigger):
                chances = {member: chance for member in graph.members[node] if (chance := self._fires(member, node))}
                named = tuple(chances) if len(chances) <= MAX_NAMED_INSTANCES else (node.target,)
                self._fired[node] = max(chances.values(), default=NO), named
            elif may_be_hidden and node in graph.listed and _could_be_left_out(node, self._plan, evidence):
                self._add_if_fired(node, may_be_hidden)

    def triggers_of(self, address: Address) -> tuple[Address, ...]:
        """The instances that fired, or may have fired, a trigger of this dependent."""
        named = [fired for trigger in self._graph.listed.get(address, ()) for fired in self._fired[trigger][1]]
        return tuple(dict.fromkeys(named))

    def _add_if_fired(self, address: Address, may_be_hidden: Chance) -> None:
        """Add a dependent that the plan does not replace to `left_out`, if one of its triggers fired.

        If the firing and the hiding are both only possible, it takes a further sign of -target.
        """
        chance = max(
            (self._fired[trigger][0] for trigger in self._graph.listed[address] if not trigger.guessed), default=NO
        )
        if chance and (YES in (chance, may_be_hidden) or self._was_not_refreshed(address)):
            origin = Origin.UNTARGETED if self._plan.coverage is Coverage.TARGETED else Origin.NOT_SHOWN
            self.left_out[address] = ExpectedReplacement(
                address, self._apply, origin, self.triggers_of(address), chance is may_be_hidden is YES
            )

    def _was_not_refreshed(self, address: Address) -> bool:
        """Whether a log that is cut short refreshes other instances but not this one, as happens with -target.

        The engine prints its warning about targeting last, so such a log can lack the warning.
        """
        run = self._apply.run
        return run is not None and run.ending is Ending.NONE and bool(run.refreshed) and address not in run.refreshed

    def _fires(self, member: Address, trigger: Trigger) -> Chance:
        """Whether one instance fires a trigger: by its planned change, or by a replacement that the plan left out."""
        config, engine = self._evidence.config, self._evidence.engine
        if change := self._plan.changes.get(member):
            return fires(planned_diff(change), trigger.path, engine) if change.acts else NO
        if member not in self.left_out or not self.left_out[member].certain:
            return NO
        # A replacement that only may follow is not listed. The plan that makes the left-out one will show whether it
        # does.
        return (
            YES
            if fires(replacement_diff(config.block(member) if config else None), trigger.path, engine) is YES
            else NO
        )


def _origin(change: Change, plan: Plan, has_triggers: bool) -> Origin | None:
    """Why a planned change counts as an expected replacement.

    None for other changes, such as one that an argument forces.
    """
    if change.action is Action.UNRECOGNISED:
        concerned = has_triggers or change.reason in (Reason.TRIGGERED, Reason.REQUESTED)
        return Origin.UNRECOGNISED if concerned and plan.coverage is not Coverage.INFERRED else None
    if change.action in REPLACING:
        if change.reason is Reason.TRIGGERED:
            return Origin.TRIGGERED
        return Origin.REQUESTED if change.reason is Reason.REQUESTED else None
    return Origin.DROPPED if change.is_dropped else None


def _may_hide_dependents(apply: Apply) -> Chance:
    """Whether this apply's plan can lack a dependent that needed replacing, as a targeted or cut-off plan can."""
    plan = apply.plan
    if plan.coverage is Coverage.WHOLE:
        # In a printed plan, the dependent may be missing because the engine dropped its replacement, or because the
        # trigger was added to the configuration later.
        return NO if plan.lists_no_ops else MAYBE
    if plan.coverage is Coverage.INFERRED and apply.applied_all:
        return NO
    return YES


def _could_be_left_out(address: Address, plan: Plan, evidence: Evidence) -> bool:
    """Whether the instance may have existed at the time, with no sign in the plan that it was to be replaced."""
    change = plan.changes.get(address)
    if plan.coverage is Coverage.INFERRED:
        return change is None or change.action is not Action.CREATE
    if change is not None:
        return not plan.lists_no_ops and change.action is Action.UPDATE and change.reason is not Reason.TRIGGERED
    prior = plan.prior()
    return address in prior.objects if prior else True
