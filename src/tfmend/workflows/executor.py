"""The one place that runs a list of operations."""

from collections.abc import Callable, Iterable
from typing import Any

from tfmend.recovery import operations as ops
from tfmend.workflows.execution import Execution
from tfmend.workflows.runners import applies, invocations, plans, rewinds, state

_RUNNERS: dict[type[ops.Operation], Callable[[Execution, Any], int | None]] = {
    ops.PushState: state.push,
    ops.Rewind: rewinds.rewind,
    ops.Taint: state.taint,
    ops.MakePlan: plans.plan_recovery,
    ops.ApplyRemotely: plans.leave_to_the_service,
    ops.PlanNewWork: plans.plan_new_work,
    ops.Verify: plans.verify_plan,
    ops.CheckDebts: plans.check_debts,
    ops.Apply: applies.apply_recovery,
    ops.ApplyNewWork: applies.apply_plan,
    ops.Invoke: invocations.invoke,
}
"""Each asks the policy and the live state first. It returns an exit code, or None if it had nothing to do."""


def execute(execution: Execution, operations: Iterable[ops.Operation]) -> int | None:
    """Run them in order, up to the first that fails or is interrupted. One with no runner is for a person."""
    last = None
    for operation in operations:
        if (runner := _RUNNERS.get(type(operation))) and (code := runner(execution, operation)) is not None:
            last = code
        if last or execution.interrupted:
            break
    return last
