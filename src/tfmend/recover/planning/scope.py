"""The flags that finish a destroy as a destroy, and a targeted plan with its own targets."""

from collections.abc import Collection, Sequence

from tfmend.core.findings import Findings
from tfmend.core.verdicts import Verdict
from tfmend.read.address import Address
from tfmend.read.plan.plan import Coverage, Plan
from tfmend.recover.planning.choices import flag_name
from tfmend.runs.approved import Approved
from tfmend.runs.evidence import Evidence
from tfmend.runs.timeline import Timeline


def unfinished_plans(evidence: Evidence) -> list[Plan]:
    """The approved plans with work left, newest first. Empty unless one of them was narrowed."""
    if evidence.state is None or all(plan.coverage is not Coverage.TARGETED for plan, _ in evidence.applies):
        return []
    return Approved(Timeline(evidence, evidence.state)).unfinished


def scope_of(
    replace: Sequence[Address], findings: Findings, evidence: Evidence, excluded: Collection[Address]
) -> tuple[str, ...]:
    """The flags that narrow the recovery. Empty for a plain plan."""
    plans = unfinished_plans(evidence)
    if plans and not replace and (mode := _mode_of(plans[0])):
        is_its_own = len(plans) == 1 or not evidence.applies[-1].ended_cleanly
        if is_its_own and not findings.to_redo:
            return mode
    plans = [plan for plan in plans if plan.outline() or plan.destroys]
    # Only a saved plan shows what a destroy was narrowed to.
    if plans and plans[0].destroys and plans[0].serial is not None and plans[0].changes.keys() >= set(replace):
        return ("-destroy", *plans[0].targets)
    plans = [each for each in plans if not each.destroys]
    if not (plans and evidence.state) or any(each.coverage is not Coverage.TARGETED for each in plans):
        return ()
    unfinished = [
        *replace,
        *(each.address for each in findings.having(Verdict.PENDING) if each.address not in excluded),
    ]
    widened = [*unfinished, *findings.cascade.of(unfinished), *(each.address for each in findings.unfinished_updates)]
    held = [each for plan in plans for each in plan.changes]
    widened += left_out_beside(widened, held, findings, evidence)
    own = (flag for each in plans for flag in _targets(each))
    return tuple(dict.fromkeys((*own, *(f"-target={each}" for each in widened))))


def _mode_of(plan: Plan) -> tuple[str, ...]:
    """The flags of a plan that changes no resource."""
    if plan.only_refreshes:
        return ("-refresh-only", *plan.targets)
    return tuple(
        f"-invoke={action}"
        for action in {action.resource if len(plan.invoked_by_flag) > 1 else action for action in plan.invoked_by_flag}
    )


def _targets(plan: Plan) -> Sequence[str]:
    """Its -target flags. Only a saved plan holds its own, and -exclude cannot go with -target."""
    if plan.targets and all(flag_name(each) == "target" for each in plan.targets):
        return plan.targets
    return [f"-target={each}" for each in plan.outline()]


def left_out_beside(
    targeted: Sequence[Address], held: Collection[Address], findings: Findings, evidence: Evidence
) -> list[Address]:
    """What must be targeted too, when a plan that `held` those gains new targets.

    Of a resource that a target names, the engine plans only the named instances, and fails at a rule on another.
    """
    graph, objects = findings.cascade.graph, evidence.objects
    by_block: dict[str, list[Address]] = {}
    for address in graph.listed:
        by_block.setdefault(address.block, []).append(address)
    in_plan = [*held, *targeted]
    named, seen, found = {each.block for each in in_plan}, set[object](in_plan), []
    for address in in_plan:
        triggers = [each for each in graph.listed.get(address, ()) if each not in seen]
        blocks = [each for each in (objects[address].dependencies if address in objects else ()) if each not in seen]
        seen.update(triggers, blocks)
        # One instance satisfies a rule on a whole resource, and another may have a change that was held back.
        unmet = (graph.members[each] for each in triggers if seen.isdisjoint(graph.members[each]))
        missing = [members[0] for members in unmet if members and members[0].block in named]
        seen.update(missing)
        found += missing
        in_plan += [*missing, *(each for block in blocks if block not in named for each in by_block.get(block, ()))]
    narrowed = {each.block for each in (*targeted, *found) if each.key is not None or "[" in each.module}
    return [*found, *(each for each in held if each.block in narrowed)]
