"""The wizard's questions while a recovery runs."""

import shlex
from collections.abc import Set
from dataclasses import replace

from tfmend.cli.output import show
from tfmend.cli.wizard import prompts
from tfmend.errors import ExplainedStopError, TfmendError
from tfmend.incident.load import Incident
from tfmend.read.address import Address
from tfmend.read.plan.plan import Plan
from tfmend.recover.approval.reasons import Unapproved
from tfmend.recover.approval.verify import ProblemGroup, Verification
from tfmend.recover.planning.choices import Choices
from tfmend.recover.planning.operations import Invoke, Operation, PushState, Rewind, Taint
from tfmend.recover.planning.variables import plan_to_follow
from tfmend.recover.prompter import DeclinedError, Prompter
from tfmend.recover.steps.job import Ending
from tfmend.recover.wizard import recover_with
from tfmend.report.lines import Line
from tfmend.report.remarks import sentences
from tfmend.report.text import diagnosis
from tfmend.report.verification import verification_lines
from tfmend.text import plural, printable, some_of

_RUN_IS_SAVED = "The plan and the log of this run are kept. Run `tfmend wizard` again to go on."


def run_recovery(incident: Incident, choices: Choices) -> int:
    """Run the recovery, asking before each step that changes something. Returns the exit code."""
    person = _AtTheTerminal(incident)
    try:
        outcome = recover_with(person, incident, choices, show)
    except _PlanAgainError:
        return run_recovery(incident, replace(choices, plan_arguments=_prompt_for_plan_arguments(incident)))
    except ExplainedStopError:
        return 0
    except DeclinedError as declined:
        prompts.say(_message_after_a_no(declined.operation, person.has_tainted))
        return 0
    if outcome.ending is Ending.PLAN_FAILED:
        raise TfmendError("plan", "it failed, so nothing was applied", "Fix the error above, and run the wizard again.")
    if outcome.ending is Ending.INTERRUPTED and not outcome.has_applied:
        raise KeyboardInterrupt
    if not outcome.has_applied and (outcome.is_all_done or not outcome.saved):
        prompts.say("Nothing is left to do.")
        return 0
    if outcome.ending is not Ending.NOT_CHECKED:
        show([Line(), *diagnosis(outcome.live.report(), causes=outcome.code != 0)])
    prompts.say(
        "Nothing is owed." if outcome.is_all_done else _RUN_IS_SAVED, "bold green" if outcome.is_all_done else ""
    )
    return 1 if outcome.code else 0


def ask_plan_arguments(incident: Incident) -> tuple[str, ...]:
    """Ask for -var and -var-file flags, unless the failed plan shows that there are no variables."""
    failed = plan_to_follow(incident.evidence)
    if failed and not failed.variables and not failed.has_ephemeral_variables:
        return ()
    if failed and failed.variables:
        prompts.say(
            f"Where nothing sets {some_of(sorted(failed.variables), 10)} today, the failed plan's values fill in."
        )
    else:
        prompts.say("terraform.tfvars and TF_VAR_ settings are picked up by themselves.")
    return _prompt_for_plan_arguments(incident)


class _PlanAgainError(Exception):
    """The user wants to plan again with other variables."""


class _AtTheTerminal(Prompter):
    """Answers the recovery's questions by asking the wizard's user.

    With the taint strategy there are two plans: a preview with -replace, and the real plan after the taint. The user's
    yes to the preview also covers the real plan, if that changes the same addresses.
    """

    is_a_person = shows_problems = True

    def __init__(self, incident: Incident) -> None:
        self._warnings = sentences(incident.findings.unchecked)
        self._previewed: Set[Address] | None = None
        """The addresses that the last plan before the taint would change."""
        self._already_shown: set[Unapproved | None] = set()
        """The changes outside the approved plan that the user was asked about, and is not asked about again."""
        self._wants_invoked = self.has_tainted = False

    def agrees(self, operation: Operation, live: Incident, plan: Plan | None) -> bool:
        match operation:
            case PushState():
                return prompts.confirm("Back up the backend's state and push errored.tfstate?")
            case Rewind():
                return prompts.confirm("Back up the state and rewind it? The plan comes next.")
            case Taint(addresses):
                self.has_tainted = prompts.confirm(f"Taint {plural(len(addresses), 'instance')} and apply this?")
                return self.has_tainted
            case Invoke():
                self._wants_invoked = self._wants_invoked or prompts.confirm(
                    "Now invoke the actions, one after another?"
                )
                return self._wants_invoked
        if self.has_tainted:
            return bool(plan and plan.outline().keys() == self._previewed) or prompts.confirm(
                "This plan is not the one you saw. Apply it?"
            )
        return prompts.confirm("Apply this plan?")

    def confirms(self, question: str) -> bool:
        return prompts.confirm(printable(question))

    def accepts(self, result: Verification) -> bool:
        problems = [
            problem
            for problem in result.problems
            if not (problem.unapproved and problem.unapproved in self._already_shown)
        ]
        show([Line(), *verification_lines("the plan", result._replace(problems=problems), self._warnings), Line()])
        may_lack_a_var = (result.outside and result.other_variables) or any(
            problem.group is ProblemGroup.VARIABLES for problem in problems
        )
        if may_lack_a_var and not self.has_tainted and prompts.confirm("Plan again with other variables?"):
            raise _PlanAgainError
        if not self.has_tainted:
            self._previewed = result.plan.outline().keys()
        self._already_shown.update(problem.unapproved for problem in problems)
        return not problems or (
            all(problem.unapproved for problem in problems) and prompts.confirm("Is every one of those meant?")
        )


def _message_after_a_no(operation: Operation, has_tainted: bool) -> str:
    if isinstance(operation, PushState):
        return "Nothing was changed. No plan is safe until the state is saved."
    if isinstance(operation, Rewind):
        return "Nothing was changed."
    if isinstance(operation, Invoke):
        return _RUN_IS_SAVED
    return "Nothing was applied." + (
        " The taints stay, so the next plan replaces those instances." if has_tainted else ""
    )


def _prompt_for_plan_arguments(incident: Incident) -> tuple[str, ...]:
    while True:
        try:
            arguments = tuple(shlex.split(prompts.text("Any -var or -var-file for plan (Enter for none):")))
            incident.report(Choices(plan_arguments=arguments))  # raises if a recovery cannot take these arguments
        except (ValueError, TfmendError) as error:
            prompts.say(f"{error}.", "yellow")
        else:
            return arguments
