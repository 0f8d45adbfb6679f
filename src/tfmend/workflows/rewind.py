"""Rewinding the failed updates, and nothing else."""

from dataclasses import replace

from tfmend.errors import MUST_ACT
from tfmend.recovery.choices import Choices
from tfmend.recovery.planner import rewinding
from tfmend.report import messages, updates
from tfmend.sources.runs import Scope
from tfmend.sources.selection import Selection
from tfmend.workflows.execution import Say, executing
from tfmend.workflows.executor import execute
from tfmend.workflows.incident import load
from tfmend.workflows.place import with_variables_of


def rewind_updates(selection: Selection, choices: Choices, say: Say) -> int:
    """0 if a plain plan now makes every failed update that is not excluded."""
    selection = replace(with_variables_of(selection, choices.plan_arguments), state=None, next_plan=None)
    with executing(load(selection, Scope.LIVE), say, choices) as execution:
        has_rewound = execute(execution, rewinding(execution.live.findings, choices)) is not None
        live = execution.live.with_next_plan(execution.fresh_plan) if execution.fresh_plan else execution.live
    left = [each for each in live.findings.to_redo if each.address not in choices.exclude]
    say(updates.still_lost(left, has_tried=True) if left or has_rewound else messages.nothing_to_do())
    return MUST_ACT if left else int(execution.interrupted)
