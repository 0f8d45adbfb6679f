"""`tfmend resume`: finishing the approved plan, including whatever its failed apply lost."""

import os
from dataclasses import replace

from tfmend.errors import MUST_ACT, ExplainedStopError, TfmendError, UsageError
from tfmend.incident.load import load_live
from tfmend.recover.loop import recover
from tfmend.recover.planning.choices import Choices
from tfmend.recover.planning.operations import ApplyPlan
from tfmend.recover.prompter import AsTheEngineAsks, DeclinedError, Person, Prompter
from tfmend.recover.records import close_if_done, follow
from tfmend.recover.steps.job import Ending, Job, Outcome, Retries
from tfmend.recover.steps.note import keep_note_true
from tfmend.recover.workspace import AsOneApply, Say, Workspace, opened
from tfmend.report import messages
from tfmend.report.after_apply import after_applying, elsewhere
from tfmend.system.arguments import EngineArguments, Subcommand, read_arguments
from tfmend.system.root.selection import Selection
from tfmend.system.signals import uninterrupted


def resume(selection: Selection, choices: Choices, retries: Retries, person: Person | None, say: Say) -> int:
    """Returns the exit code: 0 if nothing is left, 3 if a person must act, and 1 if a plan or an apply fails.

    `person` is None with --auto-approve.
    """
    if piped := selection.piped:
        problem = "it is not a file, and resume must read it again after the apply"
        raise TfmendError(piped, problem, "Check the path, or save it to a file first.")
    arguments, choices = _with_the_environment(choices, may_ask=person is not None)
    live = load_live(replace(selection, applies_a_fresh_plan=not choices.include), choices)
    job = Job(
        replace(choices, apply=True, finishes=True),
        AsTheEngineAsks(person, arguments, say) if person else Prompter(),
        AsOneApply(arguments),
        retries,
        apply_flags=arguments.apply,
        takes_a_fresh_plan=True,
        clears_after_a_kill=True,
        as_of=live.timeline.state.serial if choices.include else None,
    )
    with opened(live, say) as workspace:
        try:
            outcome = recover(workspace, job, workspace.read() if follow(workspace.writer, live) else live)
        except ExplainedStopError:
            return MUST_ACT
        except DeclinedError as declined:
            say(() if isinstance(declined.operation, ApplyPlan) else messages.declined())
            return MUST_ACT
        with uninterrupted():
            return _say_what_is_left(workspace, outcome)


def _with_the_environment(choices: Choices, may_ask: bool) -> tuple[EngineArguments, Choices]:
    """Adds the flags from TF_CLI_ARGS and its variants. Returns the apply's arguments, and choices with the plan's."""
    inherited = read_arguments(Subcommand.PLAN, (), os.environ)
    arguments = read_arguments(Subcommand.APPLY, ("-auto-approve", *choices.plan_arguments), os.environ)
    if (
        unrecognised := inherited.unrecognised
        or arguments.unrecognised
        or (arguments.saved_plan and "a saved plan after --")
    ):
        raise UsageError(f"resume cannot follow {unrecognised}.")
    quiet = () if may_ask else ("-input=false",)
    return arguments, replace(choices, plan_arguments=(*inherited.for_a_later_plan, *quiet, *choices.plan_arguments))


def _say_what_is_left(workspace: Workspace, outcome: Outcome) -> int:
    """Print how the recovery ended, and return the exit code."""
    live, ending, say = outcome.live, outcome.ending, workspace.say
    if ending is Ending.NOT_CHECKED:  # the apply step has printed why
        return 1
    if ending is Ending.PLAN_FAILED or (ending is Ending.INTERRUPTED and not outcome.has_applied):
        say(messages.plan_failed() if ending is Ending.PLAN_FAILED else messages.interrupted())
        return 1
    is_all_done = outcome.is_all_done
    if outcome.saved is None and ending is None:  # there was no plan to finish
        live = keep_note_true(workspace, live)
        is_all_done = close_if_done(workspace.writer, live) if live.store.runs() else live.report().retry_is_safe
    plan = outcome.saved.plan if outcome.saved else None
    is_the_named_plan = plan is not None and plan.digest == live.evidence.named_plan
    if is_all_done and not outcome.code:
        # After a healthy apply of the named plan, the engine's "Apply complete!" says it all.
        say([*(() if is_the_named_plan else messages.nothing_left()), *elsewhere(live.findings)])
        return 0
    has_failed = ending in (Ending.APPLY_FAILED, Ending.INTERRUPTED)
    say(after_applying(live.report(), has_failed))
    # A named -refresh-only or -invoke plan succeeds even if an earlier loss is open. That loss stays in the note.
    is_for_something_else = plan and is_the_named_plan and (plan.only_refreshes or plan.invoked_by_flag)
    return 1 if has_failed else 0 if is_for_something_else else MUST_ACT
