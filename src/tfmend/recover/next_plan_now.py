"""`--next-plan now`: a report that asks the engine what a plain plan would do."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from tfmend.incident.load import Incident, load
from tfmend.lazy import module
from tfmend.report.lines import Line, aside
from tfmend.report.spinner import Watcher, unwatched
from tfmend.system.root.selection import NOW, Selection

if TYPE_CHECKING:
    from tfmend.recover import hidden_plan
else:
    hidden_plan = module("tfmend.recover.hidden_plan")


def load_for_a_report(selection: Selection, say: Callable[[Iterable[Line]], None], at: Watcher = unwatched) -> Incident:
    """Load the incident, with a new plan if `--next-plan now` asks for one. If planning fails, go on without it."""
    if selection.next_plan != NOW:
        return load(selection, at=at)
    selection = replace(selection, next_plan=None)
    without_a_plan = load(selection, at=at)
    if plan := hidden_plan.plan_now(without_a_plan):
        return load(selection, at=at, needs_a_run=False, next_plan=plan)
    why = f"Run `{without_a_plan.place.program} plan` in the root module's folder to see why."
    say([aside(f"The plan for --next-plan failed, so this report goes without it. {why}", "yellow")])
    return without_a_plan
