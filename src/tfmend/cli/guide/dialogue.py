"""The wizard's questions, in order."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from tfmend.address import Address
from tfmend.cli.guide import prompts
from tfmend.cli.guide.execution import ask_plan_arguments, run_recovery
from tfmend.cli.running import saved_plan
from tfmend.errors import TfmendError
from tfmend.evidence.matching import check_next_plan
from tfmend.recovery.choices import Blocker, Choices, Shell, Strategy
from tfmend.recovery.model import Role
from tfmend.report.script import script
from tfmend.report.terminal import Line, prose, show
from tfmend.report.text import diagnosis, footer, steps
from tfmend.sources.folder import AmbiguousError
from tfmend.sources.selection import Selection
from tfmend.text import plural, some_of
from tfmend.verdicts.findings import Verdict
from tfmend.workflows.incident import Incident, NoEvidenceError, load

INTERRUPTED = 130

_DEALT_WITH = {
    Blocker.LOCK: "Is the lock released?",
    Blocker.STATE: "Is the state saved?",
    Blocker.ORPHANS: "Have you dealt with the possible orphans?",
    Blocker.DEPOSED: "Is it safe to delete those deposed objects?",
}


def guide(flags: Selection) -> int:
    try:
        flags, incident = _evidence(flags)
        report = incident.report()
        leftovers = [step for step in report.recovery.steps if step.role in (Role.LEFTOVER, Role.SAVE_STATE)]
        urgent = [step for step in leftovers if step.blocker or step.role is Role.SAVE_STATE]
        lines = [*diagnosis(report), *steps(report.recovery, urgent), *footer(report)]
        show(lines)
        if not (
            incident.findings.to_replace
            or incident.findings.having(Verdict.UNKNOWN)
            or any(step.role is Role.SAVE_STATE for step in leftovers)
        ):
            show(steps(report.recovery, [step for step in report.recovery.steps if step not in urgent]))
            return 1 if incident.findings.unchecked else 0
        if len(lines) > shutil.get_terminal_size().lines - 10:  # the headline has scrolled away, or soon will
            prompts.say(" ".join(report.conclusion()), "bold")
        blockers = dict.fromkeys(step.blocker for step in leftovers if step.blocker)
        choices = Choices(handled=frozenset(each for each in blockers if prompts.confirm(_DEALT_WITH[each])))
        choices = replace(choices, plan_arguments=ask_plan_arguments(incident))
        if (
            not (blockers.keys() - choices.handled) & {Blocker.LOCK, Blocker.STATE}
            and not incident.evidence.stale_backend
        ):
            incident = _settle_risks(incident, choices)
        included, replaced_already = _decide_unknowns(incident)
        choices = _choose_instances(incident, replace(choices, include=included))
        if incident.report(choices).recovery.replace:
            choices = replace(choices, strategy=_strategy())
        return _finish(flags, incident, choices, replaced_already)
    except (KeyboardInterrupt, EOFError):
        prompts.say("Stopped. Nothing was changed that you had not said yes to.")
        return INTERRUPTED


def _evidence(flags: Selection) -> tuple[Selection, Incident]:
    while True:
        try:
            incident = load(flags)
            if incident.evidence.state or not (
                state := prompts.existing_file("No state was found. The state file (Enter for none):")
            ):
                return flags, incident
            flags = replace(flags, state=state)
        except TfmendError as error:
            asks_anyway = isinstance(error, NoEvidenceError | AmbiguousError)
            prompts.say(f"{error}." if asks_anyway else f"{error}. {error.next_step}", "yellow")
            plan = prompts.existing_file("The saved plan that failed (Enter for none):")
            log = prompts.existing_file("The apply's log (Enter for none):")
            if not plan and not log:
                raise
            state = prompts.existing_file("The state (Enter to use the folder's):")
            flags = replace(flags, plan=plan, logs=[log] if log else None, state=state)


def _settle_risks(incident: Incident, choices: Choices) -> Incident:
    at_risk = incident.findings.having(Verdict.AT_RISK)
    if not at_risk or not prompts.confirm(f"Make a fresh plan to settle {len(at_risk):,} at risk? It changes nothing."):
        return incident
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "next.tfplan")
        planning = incident.engine.plan(choices.plan_arguments, path)
        if planning.interrupted:
            raise KeyboardInterrupt
        if planning.code:
            prompts.say("The plan failed, so they stay at risk. Replacing them is right either way.", "yellow")
            return incident
        plan = saved_plan(incident.engine, path).plan
    check_next_plan(plan, incident.evidence.state)
    settled = replace(incident, evidence=replace(incident.evidence, next_plan=plan))
    show([Line(), *diagnosis(settled.report(), causes=False), Line()])
    return settled


def _decide_unknowns(incident: Incident) -> tuple[tuple[Address, ...], tuple[Address, ...]]:
    """Those to replace, and those that the user knows to be fine."""
    unknown = incident.findings.having(Verdict.UNKNOWN)
    decided: dict[Address, bool | None] = {}
    for number, each in enumerate(unknown):
        show([Line(), Line(str(each.address), "bold"), prose(f"{each.reason} {each.to_settle}", "  ")])
        answers: dict[str, tuple[bool | None, bool]] = {
            "I cannot tell yet: leave it alone": (None, False),
            "It is still stale: replace it": (True, False),
            "It is fine: leave it alone": (False, False),
        }
        if (rest := len(unknown) - number) > 1:
            answers |= {f"Leave all {rest:,} alone": (None, True), f"Replace all {rest:,}": (True, True)}
        stale, for_all = prompts.select(f"Unknown {number + 1} of {len(unknown)}: what did you find?", answers)
        decided |= dict.fromkeys((other.address for other in (unknown[number:] if for_all else [each])), stale)
        if for_all:
            break
    return tuple(each for each, stale in decided.items() if stale), tuple(
        each for each, stale in decided.items() if stale is False
    )


def _choose_instances(incident: Incident, choices: Choices) -> Choices:
    findings, items = incident.findings, []
    for each in findings.replacements:
        if each.verdict.needs_replace or each.address in choices.include:
            pulled = findings.cascade([each.address], 100)
            remark = each.verdict.words + (f", pulls in {len(pulled)}{'+' * (len(pulled) == 100)}" if pulled else "")
            description = f"pulls in {some_of(pulled, 2)}" if pulled else "pulls in nothing else"
            items.append((each.address, str(each.address), remark, description))
    if not items:
        return choices
    ticked = set(prompts.tick(f"Replace which of {len(items):,}?", items))
    excluded = tuple(each for each in findings.to_replace if each not in ticked)
    return replace(choices, include=tuple(each for each in choices.include if each in ticked), exclude=excluded)


def _strategy() -> Strategy:
    answers = {
        "-replace: touches nothing until the apply, but lives only in that plan": Strategy.REPLACE,
        "taint: stays in state if this fails too, but skips destroy provisioners": Strategy.TAINT,
    }
    return prompts.select("How?", answers)


def _finish(flags: Selection, incident: Incident, choices: Choices, fine: tuple[Address, ...]) -> int:
    recovery = incident.report(choices).recovery
    show([*steps(recovery), Line()])
    if recovery.overflows or not any(step.argv and not step.needs_judgement for step in recovery.steps):
        return int(recovery.overflows)
    answers = {"Print the script": "print", "Save the script": "save"}
    if any(step.blocker for step in recovery.steps):
        prompts.say("Running it waits for the steps that are your call.", "yellow")
    else:
        answers["Run it: plan, verify, and ask before applying"] = "run"
    action = prompts.select(f"{plural(len(recovery.replace), 'instance')} to replace. What now?", answers)
    if action == "run":
        return run_recovery(flags, incident, choices, fine)
    folder = str(incident.place.folder.absolute())
    if action == "print":
        print("\n" + script(recovery, Shell.SH, folder))
        return 0
    path = prompts.new_file("Save as (.ps1 for PowerShell):", "recovery.sh")
    shell = Shell.POWERSHELL if path.suffix == ".ps1" else Shell.SH
    path.write_text(
        script(incident.report(replace(choices, shell=shell)).recovery, shell, folder), encoding="utf-8", newline="\n"
    )
    path.chmod(0o700)
    prompts.say(f"Saved {path}. It plans and verifies, and applies nothing.")
    return 0
