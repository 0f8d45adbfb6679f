"""What `tfmend commands` prints for a recovery: a shell script, or a comment for Atlantis.

The script stops at the first error, and is safe to run late or twice. Each engine command in it goes through
`tfmend if-owed`, which reads the live state and runs the command only for the work that is still unfinished.
"""

import shlex
import textwrap
from collections.abc import Iterator

from tfmend.recover.planning.choices import without_values
from tfmend.recover.planning.operations import (
    ApplyRemotely,
    MakePlan,
    Operation,
    PushState,
    RecordApply,
    Rewind,
    Verify,
)
from tfmend.recover.planning.planner import Recovery
from tfmend.report import typed
from tfmend.report.markdown import code, escaped
from tfmend.report.shells import DIALECTS, Dialect
from tfmend.report.steps import Step, steps_of, warnings
from tfmend.text import printable, some_of

_HOW = "if_owed checks the live state first. It runs its command only for what is unfinished, or ends the script."


def script(recovery: Recovery, folder: str) -> str:
    """The script, which first changes to `folder`. It is empty when there is nothing to run or to decide."""
    if not recovery.has_work:
        return ""
    choices = recovery.choices
    dialect = DIALECTS[choices.shell]
    # TF_INPUT=0 turns off the engine's prompts. A prompt would read the rest of a piped script as its answer.
    env = {**recovery.place.env, "TF_INPUT": "0", **({"TF_IN_AUTOMATION": "1"} if choices.apply else {})}
    lines = [*dialect.preamble(folder, env), "", *_comment(_HOW), dialect.define_if_owed(if_owed(recovery))]
    for warning in warnings(recovery.side_effects):
        lines += _comment(f"Warning: {warning}")
    stop, stopped = _stopping_point(recovery, can_push=choices.apply), False
    for operation in recovery.operations:
        if choices.apply or not operation.needs_apply or isinstance(operation, PushState):
            stopped |= operation is stop
            lines += _lines(steps_of(recovery, [operation], in_script=True), dialect, runs=not stopped)
            lines += [dialect.stop(printable(_stop_message(recovery, operation)))] if operation is stop else []
    if (recovery.replace or recovery.invocations or recovery.rewinds) and not choices.apply:
        lines += ["", "# This script does not apply. `tfmend commands --apply` prints the rest."]
    return dialect.encoded("\n".join(lines) + "\n")


def atlantis_comment(recovery: Recovery, folder: str) -> str:
    """The pull request comment that makes Atlantis plan the recovery.

    Where a person must act first, the comment says so in plain text, which Atlantis ignores.
    """
    if stop := _stopping_point(recovery, can_push=False):
        return escaped(_stop_message(recovery, stop))
    if recovery.rewinds:  # a comment cannot edit the state
        return escaped(
            f"First run `tfmend rewind` for the failed update of {some_of(recovery.rewinds)}, then ask again."
        )
    plan = next((operation for operation in recovery.operations if isinstance(operation, MakePlan)), None)
    workspace = ("-w", recovery.place.workspace) if recovery.place.workspace else ()
    command = ("atlantis", "plan", "-d", folder, *workspace, "--")
    if recovery.invocations and not recovery.replace:  # a comment runs one plan, and a plan invokes one action
        comments = (
            code(shlex.join((*command, *without_values(invocation.flags)))) for invocation in recovery.invocations
        )
        return "Plan and apply as usual. Then comment each of these in turn, and apply its plan:\n" + "".join(
            f"\n1. {comment}" for comment in comments
        )
    return shlex.join((*command, *without_values(plan.flags))) if plan else ""


def if_owed(recovery: Recovery) -> tuple[str, ...]:
    """The `tfmend if-owed ... --` arguments that go before each engine command."""
    context, choices = recovery.place, recovery.choices
    handled = (word for blocker in sorted(choices.handled) for word in ("--handled", blocker.value))
    as_of = ("--as-of", str(recovery.serial)) if recovery.serial is not None else ()
    return (*context.tfmend, "if-owed", *context.evidence_flags, *choices.address_flags(), *handled, *as_of, "--")


def _stopping_point(recovery: Recovery, can_push: bool) -> Operation | None:
    """The operation at which the script stops for a person to act, or None if it can run to its end.

    If several leftovers have the same blocker as the first, such as three orphans, the script stops after the last of
    them, so that the user sees them together.
    """
    waiting = [
        operation
        for operation in recovery.operations
        if operation.blocker or (isinstance(operation, PushState) and not can_push)
    ]
    waiting = waiting or [operation for operation in recovery.operations if isinstance(operation, ApplyRemotely)]
    return next((operation for operation in reversed(waiting) if operation.blocker is waiting[0].blocker), None)


def _stop_message(recovery: Recovery, operation: Operation) -> str:
    stopped_at = f"Stopped at: {steps_of(recovery, [operation])[-1].title}."
    if operation.blocker:
        return f"{stopped_at} Deal with that, then run tfmend commands again with --handled {operation.blocker}."
    if isinstance(operation, ApplyRemotely):
        return f"{stopped_at} tfmend cannot check a remote run's plan, so run that command yourself."
    return f"{stopped_at} That changes the state: run it yourself, or run the script of tfmend commands --apply."


def _lines(steps: list[Step], dialect: Dialect, runs: bool) -> Iterator[str]:
    """The script's lines for these steps. `runs` is False after the script's stop, where commands are only comments."""
    for step in steps:
        operation = step.operation
        yield from ("", *_comment(f"{step.title}. {step.detail}"))
        if step.argv is None:
            continue
        if runs and not step.needs_judgement and not (step.stdout_to or isinstance(operation, RecordApply)):
            argv = step.argv
            if isinstance(operation, Verify):  # `tfmend if-owed` chose the plan's variables, so accept them
                argv = (*argv, *(flag for flag in ("--new-variables", "--live") if flag not in argv))
            yield dialect.command(argv, if_owed=operation.activity is not None and not isinstance(operation, Rewind))
            continue
        if runs and not step.needs_judgement:
            yield f"# if_owed does this with the {'next' if step.stdout_to else 'last'} command."
        yield from (f"#   {printable(line)}" for line in (step.snippet or _as_typed(step)).split("\n"))


def _as_typed(step: Step) -> str:
    return typed.command(step.argv or (), 95) + (f" > {typed.word(step.stdout_to)}" if step.stdout_to else "")


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(printable(text), 100, break_long_words=False, break_on_hyphens=False)]
