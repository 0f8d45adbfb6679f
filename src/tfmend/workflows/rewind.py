"""Rewinding the failed updates, and nothing else."""

from tfmend.errors import MUST_ACT
from tfmend.recovery.choices import Choices
from tfmend.recovery.planner import rewinding
from tfmend.report import messages, updates
from tfmend.sources.selection import Selection
from tfmend.workflows.bookkeeping import follow
from tfmend.workflows.incident import load_live
from tfmend.workflows.recover import recover
from tfmend.workflows.steps.job import Job
from tfmend.workflows.workspace import Say, opened


def rewind_updates(selection: Selection, choices: Choices, say: Say) -> int:
    """0 if a plain plan now makes every failed update that is not excluded."""
    live = load_live(selection, choices)
    with opened(live, say) as workspace:
        live = workspace.read() if follow(workspace.writer, live) else live
        outcome = recover(workspace, Job(choices, operations=list(rewinding(live.findings, choices))), live)
    after = outcome.live.findings
    included = (
        update
        for update in after.updates
        if update.address in choices.include_updates and update.verdict.needs_attention
    )
    left = [update for update in (*after.to_redo, *included) if update.address not in choices.exclude]
    has_rewound = outcome.live.timeline.state.serial != live.timeline.state.serial
    say(updates.still_lost(left, has_tried=True) if left or has_rewound else messages.nothing_to_do())
    return MUST_ACT if left else outcome.code
