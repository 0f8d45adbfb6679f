"""The wizard's questions while a recovery runs."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from tfmend.address import Address
from tfmend.cli import prompts
from tfmend.cli.output import show
from tfmend.errors import TfmendError
from tfmend.recovery.choices import Choices
from tfmend.recovery.variables import plan_to_follow
from tfmend.recovery.verification import Verification
from tfmend.report.lines import Line
from tfmend.report.remarks import sentences
from tfmend.report.text import diagnosis
from tfmend.report.verification import verification_lines
from tfmend.text import plural, some_of
from tfmend.workflows.incident import Incident
from tfmend.workflows.wizard import Question, Unapplied, recover_with

_QUESTIONS = {
    Question.PUSH_STATE: "Back up the backend's state and push errored.tfstate?",
    Question.ALL_MEANT: "Is every one of those meant?",
    Question.APPLY: "Apply this plan?",
    Question.TAINT_AND_APPLY: "Taint {count} and apply this?",
    Question.APPLY_CHANGED_PLAN: "This plan is not the one you saw. Apply it?",
    Question.INVOKE: "Now invoke the actions, one after another?",
}
_UNAPPLIED = {
    Unapplied.STATE_NOT_SAVED: "Nothing was changed. No plan is safe until the state is saved.",
    Unapplied.NOTHING_OWED: "The live state needs no replacement.",
    Unapplied.DECLINED: "Nothing was applied.",
    Unapplied.DECLINED_AFTER_TAINT: "Nothing was applied. The taints stay, so the next plan replaces those instances.",
}


@dataclass(frozen=True)
class _AtTheTerminal:
    incident: Incident
    count: int

    def confirm(self, question: Question) -> bool:
        return prompts.confirm(_QUESTIONS[question].format(count=plural(self.count, "instance")))

    def review(self, result: Verification) -> None:
        show([Line(), *verification_lines("the plan", result, sentences(self.incident.findings.unchecked)), Line()])

    def other_variables(self) -> tuple[str, ...] | None:
        return _plan_arguments(self.incident) if prompts.confirm("Plan again with other variables?") else None


def run_recovery(incident: Incident, choices: Choices, fine: Sequence[Address]) -> int:
    person = _AtTheTerminal(incident, len(incident.report(choices).recovery.replace))
    outcome = recover_with(person, incident, choices, fine, show)
    if isinstance(outcome, Unapplied):
        prompts.say(_UNAPPLIED[outcome])
        return 0
    if outcome.incident:
        show([Line(), *diagnosis(outcome.incident.report(), causes=outcome.code != 0)])
    if outcome.is_settled:
        prompts.say("Nothing is owed.", "bold green")
    else:
        prompts.say("The plan and the log of this run are kept. Run `tfmend wizard` again to go on.")
    return 1 if outcome.code else 0


def ask_plan_arguments(incident: Incident) -> tuple[str, ...]:
    failed = plan_to_follow(incident.evidence)
    if failed and not failed.variables and not failed.has_ephemeral_variables:
        return ()
    if failed and failed.variables:
        prompts.say(
            f"Where nothing sets {some_of(sorted(failed.variables), 10)} today, the failed plan's values fill in."
        )
    else:
        prompts.say("terraform.tfvars and TF_VAR_ settings are picked up by themselves.")
    return _plan_arguments(incident)


def _plan_arguments(incident: Incident) -> tuple[str, ...]:
    while True:
        try:
            arguments = tuple(shlex.split(prompts.text("Any -var or -var-file for plan (Enter for none):")))
            incident.report(Choices(plan_arguments=arguments))
        except (ValueError, TfmendError) as error:
            prompts.say(f"{error}.", "yellow")
        else:
            return arguments
