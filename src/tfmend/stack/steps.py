"""The steps that each stack status allows, and no others. _BY_STATUS, at the end, has the function for each status."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tfmend.stack.diagnosis import Diagnosis, nested_stack
from tfmend.stack.events import region_in
from tfmend.text import some_of


@dataclass(frozen=True, slots=True)
class StackStep:
    """One thing for the user to do. The fields' names are the keys in the JSON report."""

    title: str
    argv: tuple[str, ...] | None
    """The command to run. None for a step that is done by hand."""
    detail: str
    needs_judgement: bool = False
    """The step is destructive, or a last resort."""
    alternative: bool = False
    """The step is taken instead of the one before it, and not after it."""


def steps_for(stack: Diagnosis) -> tuple[StackStep, ...]:
    """The steps in order: first any that fetch missing events, then those that the stack's status allows."""
    if stack.name is None:
        return (StackStep("Get the stack's own events", None, "Include the newest rows that bear the stack's name."),)
    steps: list[StackStep] = []
    if not stack.complete or stack.status is None or not stack.exact_ids:
        argv = _aws(stack, "describe-stack-events", "--output", "json")
        steps.append(StackStep("Get all the events", argv, "Give the output to tfmend stack."))
    steps += _read_nested_stacks(stack)
    if stack.status is not None:
        steps += _BY_STATUS.get(stack.status, _undocumented)(stack)
    return tuple(steps)


def _aws(stack: Diagnosis, command: str, *options: str, target: str = "") -> tuple[str, ...]:
    """An `aws cloudformation` command on this stack, or on `target` if that is given."""
    # AWS finds a deleted stack only by its id, and not by its name.
    target = target or (stack.stack_id if stack.status == "DELETE_COMPLETE" else "") or stack.name or ""
    region = region_in(stack.stack_id) or region_in(target)
    where = ("--region", region) if region else ()
    return ("aws", "cloudformation", command, "--stack-name", target, *options, *where)


def _or(step: StackStep) -> StackStep:
    """The step, as an alternative to the one before it."""
    return replace(step, alternative=True)


def _read_nested_stacks(stack: Diagnosis) -> list[StackStep]:
    """A step to fetch the events of each nested stack that failed, since the cause is only in those."""
    children = {nested_stack(event): event.logical_id for event in (*stack.failures[:1], *stack.rollback_failures)}
    return [
        StackStep(
            f"Read the events of the nested stack {logical_id}",
            _aws(stack, "describe-stack-events", "--output", "json", target=child),
            "The cause is in there. Commands that change anything belong on the root stack.",
        )
        for child, logical_id in children.items()
        if child
    ]


def _wait(stack: Diagnosis, detail: str) -> StackStep:
    argv = _aws(stack, "describe-stacks", "--query", "Stacks[0].StackStatus", "--output", "text")
    return StackStep("Wait, and check the status", argv, detail)


def _delete(stack: Diagnosis, title: str, detail: str, *options: str) -> StackStep:
    detail += " Termination protection must be off."
    return StackStep(title, _aws(stack, "delete-stack", *options), detail, needs_judgement=True)


def _undeleted(stack: Diagnosis) -> list[str]:
    """The logical ids of the resources whose deletion failed."""
    return [event.logical_id for event in stack.left_behind if event.status == "DELETE_FAILED"]


def _unblock(stack: Diagnosis) -> list[StackStep]:
    if not (blocked := _undeleted(stack)):
        return []
    detail = "Remove what depends on it or what it holds, grant the missing permission, or delete it in its service."
    return [StackStep(f"Clear what blocks the deletion of {some_of(blocked)}", None, detail, needs_judgement=True)]


def _leftovers(stack: Diagnosis) -> list[StackStep]:
    if not stack.left_behind:
        return []
    names = some_of([event.logical_id for event in stack.left_behind])
    detail = "CloudFormation will not try again. If it still exists and nothing needs it, delete it in its service."
    return [StackStep(f"Decide what to do with {names}", None, detail, needs_judgement=True)]


def _deploy_again(detail: str) -> StackStep:
    return StackStep("Fix the cause and deploy again", None, detail)


def _stable(stack: Diagnosis) -> list[StackStep]:
    """The steps for a stack that has finished an operation or its rollback."""
    steps = _leftovers(stack)
    if stack.failures and stack.failures[0].of_stack and "ROLLBACK" not in stack.failures[0].status:
        steps.append(StackStep("Fix the cause and repeat the operation", None, "The stack is stable."))
    elif "ROLLBACK" in (stack.status or ""):
        steps.append(_deploy_again("The stack is stable and accepts updates."))
    return steps


def _paused(stack: Diagnosis) -> list[StackStep]:
    """The steps for a stack whose operation failed with rollback disabled."""
    if stack.status == "CREATE_FAILED":
        effect = "This stack never had a stable state, so rolling back DELETES it."
    else:
        effect = "This returns to the last stable state and deletes what was created since."
    return [
        _deploy_again("Keep rollback disabled; the resources that succeeded stay."),
        _or(StackStep("Roll back", _aws(stack, "rollback-stack"), effect, needs_judgement=True)),
    ]


def _never_created(stack: Diagnosis) -> list[StackStep]:
    """The steps for a stack whose creation was rolled back. Such a stack can only be deleted."""
    return [
        *_unblock(stack),
        _delete(stack, "Delete the stack", "Its creation failed, so it cannot be updated."),
        _deploy_again("Wait until the deletion has finished."),
    ]


def _updating(stack: Diagnosis) -> list[StackStep]:
    detail = "This rolls back everything that the update has changed."
    cancel = StackStep("Cancel the update", _aws(stack, "cancel-update-stack"), detail, needs_judgement=True)
    return [*_running(stack), _or(cancel)]


def _running(stack: Diagnosis) -> list[StackStep]:
    return [_wait(stack, "The operation is still running. A stuck resource usually holds it until its timeout.")]


def _rollback_failed(stack: Diagnosis) -> list[StackStep]:
    names = some_of([event.logical_id for event in stack.rollback_failures])
    detail = "The stack accepts no update or change set until the rollback has finished."
    resume = "continue-update-rollback"
    steps = [
        StackStep(f"Fix what stopped the rollback{names and ' of '}{names}", None, detail),
        StackStep(
            "Continue the rollback", _aws(stack, resume), "If this stack is nested, name its root stack instead."
        ),
    ]
    mismatch = "A skipped resource no longer matches the template: reconcile it before the next update."
    # Whether a nested stack may be skipped depends on its own status, which these events do not show.
    skippable = [event.logical_id for event in stack.rollback_failures if nested_stack(event) is None]
    if skippable and stack.exact_ids:
        argv = _aws(stack, resume, "--resources-to-skip", *skippable)
        detail = f"A last resort. Skip as few as you can. {mismatch}"
        steps.append(_or(StackStep("Continue, skipping what failed to roll back", argv, detail, needs_judgement=True)))
    if len(skippable) < len(stack.rollback_failures):
        detail = (
            "A last resort. Find what failed during the child's rollback and skip it from the root stack as "
            f"ChildStackName.LogicalId, with the child's real name. {mismatch}"
        )
        steps.append(_or(StackStep("Continue, skipping inside the nested stack", None, detail, needs_judgement=True)))
    return [*steps, _or(_delete(stack, "Delete the stack", "A last resort: its resources are deleted with it."))]


def _delete_failed(stack: Diagnosis) -> list[StackStep]:
    steps = [*_unblock(stack), _delete(stack, "Delete the stack again", "This retries what is left.")]
    if stack.exact_ids and (blocked := _undeleted(stack)):
        title, detail = "Delete the stack, keeping what failed", "What is kept stays in AWS, unmanaged."
        steps.append(_or(_delete(stack, title, detail, "--retain-resources", *blocked)))
    detail = "A last resort: whatever cannot be deleted stays in AWS, unmanaged."
    return [*steps, _or(_delete(stack, "Force the deletion", detail, "--deletion-mode", "FORCE_DELETE_STACK"))]


def _cleaning_up(stack: Diagnosis) -> list[StackStep]:
    waiting = (
        "The stack's resources are usable, but no command ends a clean-up. CloudFormation tries each deletion "
        "three times, then leaves the resource behind and moves on."
    )
    stuck = "If this stack is nested, look first for a sibling that failed to roll back: it holds up the others."
    steps = [*_unblock(stack), _wait(stack, waiting), StackStep("If it stays stuck, contact AWS Support", None, stuck)]
    if stack.status == "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS":
        steps.append(_deploy_again("Only once the status is UPDATE_ROLLBACK_COMPLETE."))
    return steps


def _in_review(stack: Diagnosis) -> list[StackStep]:
    return [
        StackStep("Find the change set, then execute it", _aws(stack, "list-change-sets"), "The stack waits for one."),
        _or(_delete(stack, "Delete the stack", "It has no resources yet.")),
    ]


def _undocumented(stack: Diagnosis) -> list[StackStep]:
    return [StackStep("Contact AWS Support", None, f"tfmend knows no documented recovery from {stack.status}.")]


_BY_STATUS: dict[str, Callable[[Diagnosis], list[StackStep]]] = {
    "CREATE_IN_PROGRESS": _running,
    "CREATE_FAILED": _paused,
    "CREATE_COMPLETE": _stable,
    "ROLLBACK_IN_PROGRESS": _running,
    "ROLLBACK_FAILED": _never_created,
    "ROLLBACK_COMPLETE": _never_created,
    "DELETE_IN_PROGRESS": _running,
    "DELETE_FAILED": _delete_failed,
    "DELETE_COMPLETE": _leftovers,
    "UPDATE_IN_PROGRESS": _updating,
    "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS": _cleaning_up,
    "UPDATE_COMPLETE": _stable,
    "UPDATE_FAILED": _paused,
    "UPDATE_ROLLBACK_IN_PROGRESS": _running,
    "UPDATE_ROLLBACK_FAILED": _rollback_failed,
    "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS": _cleaning_up,
    "UPDATE_ROLLBACK_COMPLETE": _stable,
    "REVIEW_IN_PROGRESS": _in_review,
    "IMPORT_IN_PROGRESS": _running,
    "IMPORT_COMPLETE": _stable,
    "IMPORT_ROLLBACK_IN_PROGRESS": _running,
    "IMPORT_ROLLBACK_FAILED": _undocumented,
    "IMPORT_ROLLBACK_COMPLETE": _stable,
}
