"""Choosing one unit of a log that holds several, such as Terragrunt's `run --all`."""

from tfmend.errors import TfmendError
from tfmend.evidence.log.model import Log, Run, Verb
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.state import State
from tfmend.text import some_of
from tfmend.timeline.matching import fits


def runs_of(log: Log, unit: str | None, plan: Plan | None, state: State | None) -> list[Run]:
    names = list(log.units)
    if unit is not None and names != [""]:
        matching = [name for name in names if f"/{name}".endswith("/" + unit.removeprefix("./").strip("/"))]
        matching = [unit] if unit in names else matching
        problem = f"it has no single unit named {unit}"
    else:
        matching = names if len(names) == 1 else [name for name in names if _matches(log.units[name], plan, state)]
        problem = "it holds several units, and the evidence does not single one out"
    if len(matching) != 1:
        raise TfmendError(log.name, problem, f"Pass --unit with one of: {some_of(names, 20)}.")
    return log.units[matching[0]]


def _matches(runs: list[Run], plan: Plan | None, state: State | None) -> bool:
    if plan:
        return any((run.operations or run.plan) and fits(plan, run) for run in runs)
    updated = [
        (address, each.id)
        for run in runs
        for address, ops in run.operations.items()
        for each in ops
        if each.verb is Verb.UPDATE
    ]
    return (
        state is not None
        and bool(updated)
        and all(address in state.objects and state.objects[address].id == id_ for address, id_ in updated)
    )
