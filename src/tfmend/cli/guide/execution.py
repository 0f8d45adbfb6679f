"""Running a recovery from the wizard: plan, verify, a yes, apply, and a last analysis."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tfmend.address import Address
from tfmend.analysis.verification import Flaw, objections
from tfmend.cli.guide import prompts
from tfmend.cli.loading.incident import Incident, load
from tfmend.cli.loading.runs import Scope
from tfmend.cli.options import EvidenceFlags
from tfmend.cli.running import SavedPlan, apply_and_keep, delete_evidence_if_settled, saved_plan
from tfmend.errors import TfmendError
from tfmend.evidence.bundle import Settlement
from tfmend.recovery.choices import Choices, Strategy
from tfmend.recovery.model import Recovery, Role
from tfmend.report.terminal import Line, show
from tfmend.report.text import diagnosis
from tfmend.report.verification import approval_lines, objection_lines
from tfmend.text import plural


def run_recovery(flags: EvidenceFlags, incident: Incident, choices: Choices, fine: Sequence[Address]) -> int:
    recovery = incident.report(choices).recovery
    if not _save_state(incident, recovery):
        return 0
    if not recovery.replace:
        return 0
    tainting = choices.strategy is Strategy.TAINT
    with incident.store.held() as scratch:
        # Taint changes the state, so it waits for the yes, and -replace shows what it will lead to.
        preview = incident.report(replace(choices, strategy=Strategy.REPLACE)).recovery
        saved = None
        if not (tainting and preview.overflows):
            saved, choices = _verified_plan(incident, preview, choices, scratch / "plan")
        question = (
            f"Taint {plural(len(recovery.replace), 'instance')} and apply this?" if tainting else "Apply this plan?"
        )
        if not prompts.confirm(question):
            prompts.say("Nothing was applied.")
            return 0
        if tainting or saved is None:
            approved = saved.plan.outline().keys() if saved else None
            _taint(incident, recovery)
            saved, _ = _verified_plan(incident, recovery, choices, scratch / "plan")
            if saved.plan.outline().keys() != approved and not prompts.confirm(
                "This plan is not the one you saw. Apply it?"
            ):
                prompts.say("Nothing was applied. The taints stay, so the next plan replaces those instances.")
                return 0
        incident.store.settle(fine, Settlement.FORGIVEN, incident.evidence.attempts[-1].plan)
        apply_step = next(step for step in recovery.steps if step.role is Role.APPLY)
        code = apply_and_keep(incident.engine, incident.store, saved, (apply_step.argv or ())[2:-1])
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


def _verified_plan(incident: Incident, recovery: Recovery, choices: Choices, path: Path) -> tuple[SavedPlan, Choices]:
    argv = next(step.argv or () for step in recovery.steps if step.role is Role.PLAN)
    planning = incident.engine.run([*argv[1:-1], f"-out={path}"])
    if planning.interrupted:
        raise KeyboardInterrupt
    if planning.code:
        raise TfmendError(
            f"{argv[0]} plan", "it failed, so nothing was applied", "Fix the error above, and run the wizard again."
        )
    saved = saved_plan(incident.engine, path)
    found = objections(
        saved.plan, incident.evidence, incident.findings, choices.include, choices.exclude, choices.allow
    )
    if found:
        show([Line(), *objection_lines("the recovery plan", found), Line()])
        if any(each.flaw is not Flaw.UNEXPLAINED for each in found) or not prompts.confirm(
            "Is every one of those meant?"
        ):
            raise TfmendError(
                "the recovery plan", "it failed verification, so nothing was applied", "Deal with the problems above."
            )
        choices = replace(choices, allow=(*choices.allow, *(each.address for each in found if each.address)))
    show([Line(), *approval_lines("The plan", saved.plan, incident.findings.unchecked), Line()])
    return saved, choices


def _taint(incident: Incident, recovery: Recovery) -> None:
    for step in recovery.steps:
        if step.role is Role.TAINT and (result := incident.engine.run((step.argv or ())[1:])) != (0, False):
            raise TfmendError(
                step.title, f"it stopped with exit code {result.code}", "Earlier taints stay. Run the wizard again."
            )
