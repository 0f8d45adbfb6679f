"""Running a recovery from the wizard: plan, verify, a yes, apply, and a last analysis."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tfmend.address import Address
from tfmend.cli.guide import prompts
from tfmend.cli.running import SavedPlan, apply_and_keep, delete_evidence_if_settled, saved_plan
from tfmend.errors import TfmendError
from tfmend.evidence.bundle import Settlement
from tfmend.recovery.choices import Choices, Strategy
from tfmend.recovery.model import Recovery, Role
from tfmend.recovery.verification import Flaw, objections
from tfmend.report.terminal import Line, show
from tfmend.report.text import diagnosis
from tfmend.report.verification import approval_lines, objection_lines
from tfmend.sources.runs import Scope
from tfmend.sources.selection import Selection
from tfmend.text import plural, some_of
from tfmend.workflows.incident import Incident, load


def run_recovery(flags: Selection, incident: Incident, choices: Choices, fine: Sequence[Address]) -> int:
    recovery = incident.report(choices).recovery
    if not _save_state(incident, recovery):
        return 0
    if not recovery.replace:
        return 0
    tainting = choices.strategy is Strategy.TAINT
    with incident.store.held() as scratch:
        # Taint changes the state, so it waits for the yes, and -replace shows what it will lead to.
        preview, saved = replace(choices, strategy=Strategy.REPLACE), None
        if not incident.report(preview).recovery.overflows:
            saved, preview = _verified_plan(incident, preview, scratch / "plan")
            choices = replace(preview, strategy=choices.strategy)
        question = (
            f"Taint {plural(len(recovery.replace), 'instance')} and apply this?" if tainting else "Apply this plan?"
        )
        if not prompts.confirm(question):
            prompts.say("Nothing was applied.")
            return 0
        if tainting or saved is None:
            approved = saved.plan.outline().keys() if saved else None
            _taint(incident, recovery)
            saved, choices = _verified_plan(incident, choices, scratch / "plan")
            if saved.plan.outline().keys() != approved and not prompts.confirm(
                "This plan is not the one you saw. Apply it?"
            ):
                prompts.say("Nothing was applied. The taints stay, so the next plan replaces those instances.")
                return 0
        incident.store.settle(fine, Settlement.FORGIVEN, incident.evidence.attempts[-1].plan)
        code = apply_and_keep(incident.engine, incident.store, saved, _arguments(incident, choices, Role.APPLY))
        after = load(replace(flags, state=None, next_plan=None), Scope.AFTER_RECOVERY)
        show([Line(), *diagnosis(after.report(), causes=code != 0)])
        if delete_evidence_if_settled(after):
            prompts.say("Nothing is owed.", "bold green")
        else:
            prompts.say("The plan and the log of this run are kept. Run `tfmend wizard` again to go on.")
        return 1 if code else 0


def _save_state(incident: Incident, recovery: Recovery) -> bool:
    steps = [step for step in recovery.steps if step.role is Role.SAVE_STATE]
    if steps and not prompts.confirm("Back up the backend's state and push errored.tfstate?"):
        prompts.say("Nothing was changed. No plan is safe until the state is saved.")
        return False
    for step in steps:
        output = incident.engine.capture(*(step.argv or ())[1:])
        if step.stdout_to:
            with open(
                incident.place.folder / step.stdout_to, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)
            ) as backup:
                backup.write(output)
    if steps:
        prompts.say("The state is saved.", "green")
    return True


def _verified_plan(incident: Incident, choices: Choices, path: Path) -> tuple[SavedPlan, Choices]:
    """The plan, and the choices with what the user added on the way."""
    while True:
        planning = incident.engine.plan(_arguments(incident, choices, Role.PLAN), path)
        if planning.interrupted:
            raise KeyboardInterrupt
        if planning.code:
            raise TfmendError(
                "plan", "it failed, so nothing was applied", "Fix the error above, and run the wizard again."
            )
        saved = saved_plan(incident.engine, path)
        found = objections(
            saved.plan, incident.evidence, incident.findings, choices.include, choices.exclude, choices.allow
        )
        if found:
            show([Line(), *objection_lines("the recovery plan", found), Line()])
        if not any(each.flaw is Flaw.VARIABLES for each in found) or not prompts.confirm(
            "Plan again with other variables?"
        ):
            break
        choices = replace(choices, plan_arguments=ask_plan_arguments(incident, again=True))
    if found and (not all(each.is_allowable for each in found) or not prompts.confirm("Is every one of those meant?")):
        raise TfmendError(
            "the recovery plan", "it failed verification, so nothing was applied", "See the problems above."
        )
    show([Line(), *approval_lines("The plan", saved.plan, incident.findings.unchecked), Line()])
    return saved, replace(choices, allow=(*choices.allow, *(each.address for each in found if each.address)))


def _arguments(incident: Incident, choices: Choices, role: Role) -> tuple[str, ...]:
    """Those of the step that the report shows, between the engine's command and the plan file."""
    return next(step.argv or () for step in incident.report(choices).recovery.steps if step.role is role)[2:-1]


def ask_plan_arguments(incident: Incident, again: bool = False) -> tuple[str, ...]:
    variables = incident.report().recovery.variables
    if not variables and incident.evidence.last_plan and not again:
        return ()
    known = f"The failed plan had values for {some_of(variables, 10)}. " if variables else ""
    prompts.say(f"{known}terraform.tfvars and TF_VAR_ settings are picked up by themselves.")
    while True:
        try:
            arguments = tuple(shlex.split(prompts.text("Any -var or -var-file for plan (Enter for none):")))
            incident.report(Choices(plan_arguments=arguments))
        except (ValueError, TfmendError) as error:
            prompts.say(f"{error}.", "yellow")
        else:
            return arguments


def _taint(incident: Incident, recovery: Recovery) -> None:
    for step in recovery.steps:
        if step.role is Role.TAINT and (result := incident.engine.run((step.argv or ())[1:])) != (0, False):
            raise TfmendError(
                step.title, f"it stopped with exit code {result.code}", "Earlier taints stay. Run the wizard again."
            )
