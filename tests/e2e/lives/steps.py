"""The things that happen to a root."""

from collections.abc import Callable
from random import Random

from tests.e2e.faults.cloud import Fault, fault_among
from tests.e2e.lives.root import LAST_RELEASE
from tests.e2e.lives.ways import Ways
from tests.e2e.lives.world import World

Step = Callable[[Ways, Random], None]
_OPERATIONS = {"create": ["create"], "update": ["update"], "replace": ["create", "create", "delete"]}


def draw(rng: Random, count: int, is_healthy: bool) -> list[Step]:
    """The first release, another, and then anything. Nothing in a healthy life can lose a replacement."""
    weights = {release: 8, rename: 3, by_hand: 3, abandoned_plan: 1}
    weights |= {harmless_failure: 3} if is_healthy else {retry: 4, recovery: 4}
    return [first_release, release, *rng.choices(list(weights), list(weights.values()), k=count - 1)]


def first_release(ways: Ways, rng: Random) -> None:
    ways.story.append("release 1")
    ways.apply([], None)


def harmless_failure(ways: Ways, rng: Random) -> None:
    """An instance that nothing waits for is left tainted, for whoever applies next."""
    name = rng.choice([each for each in sorted(ways.world.root.addresses()) if each.endswith("other")])
    ways.story.append("a failure")
    ways.apply([f"-replace={ways.world.root.addresses()[name]}"], Fault("create", "partial", name))


def release(ways: Ways, rng: Random) -> None:
    fate = "clean" if ways.judge.is_healthy else rng.choices(("clean", "fault", "targeted", "both"), (4, 10, 5, 1))[0]
    _next_release(ways)
    target = _target(ways.world, rng) if fate in ("targeted", "both") else None
    args = [f"-target={ways.world.root.addresses()[target]}"] if target else []
    ways.story += args
    fault = None
    if fate in ("fault", "both"):
        plan = ways.world.plan()
        fault = _fault(ways.world, rng, {target: plan[target]} if target else plan)
    ways.apply(args, fault)


def retry(ways: Ways, rng: Random) -> None:
    ways.story.append("retry")
    ways.apply([], _fault(ways.world, rng, ways.world.plan()) if rng.random() < 0.15 else None)


def recovery(ways: Ways, rng: Random) -> None:
    ways.story.append("recovery")
    world, by_script = ways.world, rng.random() < 0.6
    owed = frozenset(world.debts.owed(world.state()))
    fault = _fault(world, rng, world.plan(owed)) if rng.random() < 0.25 else None
    if by_script:
        ways.script(fault)
    else:
        ways.guarded([], fault)


def rename(ways: Ways, rng: Random) -> None:
    world, with_block = ways.world, rng.random() < 0.5
    before = world.root.addresses()
    ways.story.append(f"{'moved' if with_block else 'state mv'} {world.root.rename(rng, with_block)}")
    world.write_configuration()
    if with_block:
        if rng.random() < 0.6:  # otherwise the block waits for the next run
            ways.apply([], None)
        return
    with world.running():
        held = world.state().addresses
        for name, address in world.root.addresses().items():
            if address != before[name] and name in held:
                ways.workspace.run(ways.workspace.engine, "state", "mv", held[name], address)


def by_hand(ways: Ways, rng: Random) -> None:
    """Mostly someone pays a debt. Otherwise they replace anything, which can fire triggers and fail in its turn."""
    world = ways.world
    addresses, owed = world.root.addresses(), world.debts.owed(world.state())
    name = rng.choice(sorted(owed if rng.random() < 0.7 and owed else addresses))
    args = [f"-replace={addresses[name]}"]
    ways.story += args
    fails = rng.random() < 0.25 and not ways.judge.is_healthy
    ways.unlogged(args, _fault(world, rng, world.plan(frozenset([name]))) if fails else None)


def abandoned_plan(ways: Ways, rng: Random) -> None:
    _next_release(ways)
    ways.plan_only()


def _next_release(ways: Ways) -> None:
    root = ways.world.root
    root.release = min(root.release + 1, LAST_RELEASE)
    ways.story.append(f"release {root.release}")
    ways.world.write_configuration()


def _target(world: World, rng: Random) -> str | None:
    if not world.state().addresses.items() <= world.root.addresses().items():
        return None  # the engines refuse to target around a move that is still to be applied
    changing = sorted(world.plan())
    triggers = {edge.trigger for edge in world.root.edges()}
    choices = [name for name in changing if name in triggers] or changing
    return rng.choice(choices) if choices else None


def _fault(world: World, rng: Random, plan: dict[str, str]) -> Fault | None:
    operations = [(operation, name) for name in sorted(plan) for operation in _OPERATIONS[plan[name]]]
    # Most faults heal on a retry. Those that lose something come after a trigger has changed.
    fired = sorted({edge.dependent for edge in world.root.edges() if edge.trigger in plan} & plan.keys())
    late = [("create", name) for name in fired if plan[name] == "replace"]
    if late and rng.random() < 0.6:
        operations = late
    return fault_among(rng, operations) if operations else None
