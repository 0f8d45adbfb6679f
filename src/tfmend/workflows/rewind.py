"""Rewinding the failed updates, and nothing else."""

from tfmend.errors import MUST_ACT
from tfmend.recovery.choices import Choices
from tfmend.recovery.planner import rewinding
from tfmend.report import messages, updates
from tfmend.sources.selection import Selection
from tfmend.workflows.execution import Say, executing
from tfmend.workflows.executor import execute
from tfmend.workflows.incident import load_live


def rewind_updates(selection: Selection, choices: Choices, say: Say) -> int:
    """0 if a plain plan now makes every failed update that is not excluded."""
    with executing(load_live(selection, choices), say, choices) as execution:
        has_rewound = execute(execution, rewinding(execution.live.findings, choices)) is not None
        live = execution.live.with_next_plan(execution.fresh_plan)
    left = [each for each in live.findings.to_redo if each.address not in choices.exclude]
    say(updates.still_lost(left, has_tried=True) if left or has_rewound else messages.nothing_to_do())
    return MUST_ACT if left else int(execution.interrupted)
