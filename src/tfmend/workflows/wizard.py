"""Running a recovery with a person present."""

from dataclasses import replace

from tfmend.recovery.choices import Choices, Strategy
from tfmend.recovery.operations import Operation, Role, Taint
from tfmend.sources.saved_plan import saved_plan
from tfmend.timeline.matching import check_next_plan
from tfmend.workflows.execution import Attendant, Execution, Say, executing
from tfmend.workflows.executor import execute
from tfmend.workflows.incident import Incident


def recover_with(person: Attendant, incident: Incident, choices: Choices, say: Say) -> tuple[int | None, Execution]:
    """What the executor returns, and how things stand afterwards."""
    recovery = incident.report(choices).recovery
    operations: list[Operation] = list(recovery.operations)
    if taint := next((each for each in operations if isinstance(each, Taint)), None):
        # Taint changes the state, so it waits for the yes, and -replace shows what it will lead to.
        preview = incident.report(replace(choices, strategy=Strategy.REPLACE)).recovery.operations
        place = operations.index(taint)
        operations[place:place] = [each for each in preview if each.role in (Role.PLAN, Role.VERIFY)]
    with executing(incident, say, choices, recovery.serial) as execution:
        execution.attendant = person
        return execute(execution, operations), execution


def with_fresh_plan(incident: Incident, choices: Choices, say: Say) -> Incident | None:
    """The incident with what is at risk settled by a plain plan, which changes nothing. None if planning failed."""
    with executing(incident, say, choices) as execution:
        path = execution.writer.scratch / "plan"
        ended = execution.engine.plan(execution.with_variables(choices.plan_arguments), path)
        if ended.interrupted:
            raise KeyboardInterrupt
        if ended.code not in (0, 2) or not path.exists():
            return None
        plan = saved_plan(path, execution.engine).plan
    check_next_plan(plan, incident.evidence.state)
    return incident.with_next_plan(plan)
