"""The wizard's questions while a recovery runs."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from tfmend.cli.output import show
from tfmend.cli.wizard import prompts
from tfmend.errors import ExplainedStopError, TfmendError
from tfmend.incident.load import Incident
from tfmend.read.plan.plan import Plan
from tfmend.recover.approval.reasons import Unapproved
from tfmend.recover.approval.verify import ProblemGroup, Verification
from tfmend.recover.planning.choices import Choices
from tfmend.recover.planning.operations import Invoke, Operation, PushState, Rewind
from tfmend.recover.prompter import DeclinedError, Prompter
from tfmend.recover.steps.job import Ending
from tfmend.recover.wizard import recover_with
from tfmend.report.lines import Line
from tfmend.report.remarks import sentences
from tfmend.report.text import findings_and_blockers, on_one_screen
from tfmend.report.verification import verification_lines
from tfmend.text import some_of

_HOW_TO_GO_ON = "To go on, run `tfmend wizard` again."


def run_recovery(incident: Incident, choices: Choices) -> int:
    """Run the recovery, asking before each step that changes something. Returns the exit code."""
    try:
        outcome = recover_with(_AtTheTerminal(incident, choices), incident, choices, show)
    except _PlanAgainError as again:
        return run_recovery(incident, replace(choices, plan_arguments=ask_plan_arguments(incident, again.variables)))
    except ExplainedStopError:
        return 0
    except DeclinedError as declined:
        prompts.say(_message_after_a_no(declined.operation))
        return 0
    if outcome.ending is Ending.PLAN_FAILED:
        raise TfmendError("plan", "it failed, so nothing was applied", "Fix the error above, and run the wizard again.")
    if outcome.ending is Ending.INTERRUPTED and not outcome.has_applied:
        raise KeyboardInterrupt
    if outcome.is_all_done and not outcome.code:
        prompts.say("Nothing is left to do.", "bold green")
    elif not outcome.has_applied and not outcome.saved:
        prompts.say("There is no plan to finish.")
    else:
        if outcome.ending is not Ending.NOT_CHECKED:
            report = outcome.live.report()
            show([Line(), *on_one_screen(lambda limit: findings_and_blockers(report, limit, outcome.code != 0))])
        if outcome.code or not choices.exclude:  # after a declined replacement, the dialogue says what to do
            prompts.say(_HOW_TO_GO_ON)
    return 1 if outcome.code else 0


def ask_plan_arguments(incident: Incident, variables: Sequence[str]) -> tuple[str, ...]:
    """Ask for the -var and -var-file flags that set these variables, until the answer is one that a plan can take."""
    question = f"-var or -var-file flags for {some_of(variables) if variables else 'the plan'} (Enter for none):"
    while True:
        try:
            arguments = tuple(shlex.split(prompts.text(question)))
            incident.report(Choices(plan_arguments=arguments))  # raises if a recovery cannot take these arguments
        except (ValueError, TfmendError) as error:
            prompts.say(f"{error}.", "yellow")
        else:
            if not arguments or arguments[0].startswith("-"):
                return arguments
            prompts.say("Type the whole flag, such as -var NAME=VALUE or -var-file=FILE.", "yellow")


class _PlanAgainError(Exception):
    """The user wants to plan again with other values for these variables."""

    def __init__(self, variables: Sequence[str]) -> None:
        self.variables = variables


class _AtTheTerminal(Prompter):
    """Answers the recovery's questions by asking the wizard's user."""

    is_a_person = shows_problems = True

    def __init__(self, incident: Incident, choices: Choices) -> None:
        self._choices = choices
        self._warnings = sentences(incident.findings.unchecked)
        self._already_shown: set[Unapproved | None] = set()
        """The changes outside the approved plan that the user was asked about, and is not asked about again."""
        self._wants_invoked = False

    def agrees(self, operation: Operation, live: Incident, plan: Plan | None) -> bool:
        match operation:
            case PushState():
                return prompts.confirm("Back up the backend's state and push errored.tfstate?")
            case Rewind(addresses):
                prompts.say("A rewind puts the old values back in the state, so that the plan makes the update again.")
                return prompts.confirm(f"Back up the state and rewind {some_of(addresses)}?")
            case Invoke():
                if not self._wants_invoked:
                    steps = (operation, *live.report(self._choices).recovery.invocations)
                    actions = list(dict.fromkeys(step.action_call.action for step in steps))
                    self._wants_invoked = prompts.confirm(f"Invoke {some_of(actions, 10)}?")
                return self._wants_invoked
        return prompts.confirm("Apply this plan?")

    def confirms(self, question: str) -> bool:
        return prompts.confirm(question)

    def accepts(self, result: Verification) -> bool:
        problems = [
            problem
            for problem in result.problems
            if not (problem.unapproved and problem.unapproved in self._already_shown)
        ]
        name = "the plan" if problems else "The plan"  # it follows "Do not apply", or opens the sentence
        show([Line(), *verification_lines(name, result._replace(problems=problems), self._warnings), Line()])
        may_lack_a_var = (result.outside and result.other_variables) or any(
            problem.group is ProblemGroup.VARIABLES for problem in problems
        )
        variables = some_of(result.other_variables) if result.other_variables else "the variables"
        if may_lack_a_var and prompts.confirm(f"Plan again with other values for {variables}?"):
            raise _PlanAgainError(result.other_variables)
        self._already_shown.update(problem.unapproved for problem in problems)
        changed = list(dict.fromkeys(problem.unapproved.address for problem in problems if problem.unapproved))
        return not problems or (
            all(problem.unapproved for problem in problems)
            and prompts.confirm(f"Allow the changes to {some_of(changed, 1)}?")
        )


def _message_after_a_no(operation: Operation) -> str:
    if isinstance(operation, PushState):
        return "The state was not pushed. No plan is safe until it is saved."
    if isinstance(operation, Rewind):
        return f"The state was not rewound. {_HOW_TO_GO_ON}"
    if isinstance(operation, Invoke):
        return f"No action was invoked. {_HOW_TO_GO_ON}"
    return (
        f"Nothing was applied. {_HOW_TO_GO_ON} `tfmend commands` prints the recovery as a script, and with "
        "`--strategy taint` that script taints in place of -replace."
    )
