"""The flags that give a recovery the failed plan's scope.

A destroy is finished as a destroy, and a targeted plan with its own targets, so that the recovery does not apply what
the user had held back.
"""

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
    """The approved plans with work left, newest first. Empty unless a plan had -target, -destroy or the like."""
    if evidence.state is None or all(plan.coverage is not Coverage.TARGETED for plan, _ in evidence.applies):
        return []
    return Approved(Timeline(evidence, evidence.state)).unfinished


def scope_of(
    replace: Sequence[Address], findings: Findings, evidence: Evidence, excluded: Collection[Address]
) -> tuple[str, ...]:
    """The -destroy, -refresh-only, -invoke or -target flags for the recovery's plan. Empty for a plain plan.

    A targeted plan keeps its targets, and gains the unfinished instances and all that those trigger.
    """
    plans = unfinished_plans(evidence)
    if plans and not replace and (mode := _mode_of(plans[0])):
        is_the_plan_to_finish = len(plans) == 1 or not evidence.applies[-1].ended_cleanly
        if is_the_plan_to_finish and not findings.to_redo:
            return mode
    plans = [plan for plan in plans if plan.outline() or plan.destroys]
    if plans and plans[0].destroys and plans[0].changes.keys() >= set(replace):
        return ("-destroy", *(_targets(plans[0]) if _spares_objects(plans[0], evidence) else plans[0].targets))
    plans = [plan for plan in plans if not plan.destroys]
    if not (plans and evidence.state) or any(plan.coverage is not Coverage.TARGETED for plan in plans):
        return ()
    unfinished = [
        *replace,
        *(lost.address for lost in findings.having(Verdict.PENDING) if lost.address not in excluded),
    ]
    widened = [
        *unfinished,
        *findings.cascade.of(unfinished),
        *(update.address for update in findings.unfinished_updates),
    ]
    planned = [address for plan in plans for address in plan.changes]
    widened += further_targets(widened, planned, findings, evidence)
    own_targets = (flag for plan in plans for flag in _targets(plan))
    return tuple(dict.fromkeys((*own_targets, *(f"-target={address}" for address in widened))))


def further_targets(
    targeted: Sequence[Address], planned: Collection[Address], findings: Findings, evidence: Evidence
) -> list[Address]:
    """The instances that must be targeted too, when a plan that covered `planned` gains the new targets `targeted`.

    With `-target=aws_instance.web[0]`, the engine plans no other instance of that resource. It then fails at a
    replace_triggered_by that refers to aws_instance.web[1], unless that instance is targeted as well.
    """
    graph, objects = findings.cascade.graph, evidence.objects
    by_block: dict[str, list[Address]] = {}
    for address in graph.listed:
        by_block.setdefault(address.block, []).append(address)
    in_plan = [*planned, *targeted]
    named, seen, needed = {address.block for address in in_plan}, set[object](in_plan), []
    for address in in_plan:
        triggers = [trigger for trigger in graph.listed.get(address, ()) if trigger not in seen]
        blocks = [block for block in (objects[address].dependencies if address in objects else ()) if block not in seen]
        seen.update(triggers, blocks)
        # For a trigger that names a whole resource, one instance is enough. Targeting more could pull in a change
        # that the user held back.
        unmet = (graph.members[trigger] for trigger in triggers if seen.isdisjoint(graph.members[trigger]))
        missing = [members[0] for members in unmet if members and members[0].block in named]
        seen.update(missing)
        needed += missing
        in_plan += [
            *missing,
            *(instance for block in blocks if block not in named for instance in by_block.get(block, ())),
        ]
    narrowed = {address.block for address in (*targeted, *needed) if address.key is not None or "[" in address.module}
    return [*needed, *(address for address in planned if address.block in narrowed)]


def _spares_objects(destroy: Plan, evidence: Evidence) -> bool:
    """Whether a destroy that only a log shows left out some of the state's objects, as one with -target does.

    The engine's warning about -target cannot tell this, since it comes last and a killed run never prints it.
    """
    managed = (address for address in evidence.objects if address.mode == "managed")
    return not destroy.lists_no_ops and any(address not in destroy.changes for address in managed)


def _mode_of(plan: Plan) -> tuple[str, ...]:
    """The flags of a -refresh-only or -invoke plan. Empty for any other plan."""
    if plan.only_refreshes:
        return ("-refresh-only", *plan.targets)
    actions = (action.resource if len(plan.invoked_by_flag) > 1 else action for action in plan.invoked_by_flag)
    return tuple(f"-invoke={action}" for action in dict.fromkeys(actions))


def _targets(plan: Plan) -> Sequence[str]:
    """The -target flags that repeat a plan's scope.

    Only a saved plan holds its own flags, and -exclude cannot be combined with -target. In the other cases, each
    instance that the plan changes becomes a target.
    """
    if plan.targets and all(flag_name(flag) == "target" for flag in plan.targets):
        return plan.targets
    return [f"-target={address}" for address in plan.outline()]
