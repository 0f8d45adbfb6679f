"""Settling what is at risk with a plain plan, which changes nothing."""

from tfmend.recovery.choices import Choices
from tfmend.recovery.operations import MakePlan
from tfmend.timeline.matching import check_next_plan
from tfmend.workflows.executor import Say, executing
from tfmend.workflows.incident import Incident


def with_fresh_plan(incident: Incident, choices: Choices, say: Say) -> Incident | None:
    """None if planning failed."""
    with executing(incident, say, None) as executor:
        operation = MakePlan((), executor.with_variables(choices.plan_arguments))
        ended, saved = executor.plan(operation, executor.writer.scratch / "plan")
    if ended.interrupted:
        raise KeyboardInterrupt
    if saved is None:
        return None
    check_next_plan(saved.plan, incident.evidence.state)
    return incident.with_next_plan(saved.plan)
