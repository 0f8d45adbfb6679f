"""The wizard's questions, in order."""

import shutil
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path

from tfmend.cli.output import emit, show
from tfmend.cli.wizard import prompts
from tfmend.cli.wizard.while_running import ask_plan_arguments, run_recovery
from tfmend.core.verdicts import Verdict
from tfmend.errors import TfmendError
from tfmend.incident.load import Incident, NoEvidenceError, load
from tfmend.read.address import Address
from tfmend.recover.accept import accept
from tfmend.recover.planning.blockers import Activity, blocking
from tfmend.recover.planning.choices import Blocker, Choices, Shell, Strategy
from tfmend.recover.planning.operations import PushState
from tfmend.recover.script import with_values_in_files
from tfmend.recover.wizard import with_fresh_plan
from tfmend.report.audit import accepted
from tfmend.report.conditions import Condition
from tfmend.report.lines import Line, paragraph
from tfmend.report.reasons import explain, spoken
from tfmend.report.script import script
from tfmend.report.text import diagnosis, footer, steps
from tfmend.system.root.folder import AmbiguousError
from tfmend.system.root.selection import BACKEND, Selection
from tfmend.text import plural, some_of

INTERRUPTED = 130
_AUDIT = "Look for old losses in the backend's state history? It only reads."

_DEALT_WITH = {
    Blocker.LOCK: "Is the lock released?",
    Blocker.STATE: "Is the state saved?",
    Blocker.ORPHANS: "Have you dealt with the possible orphans?",
    Blocker.DEPOSED: "Is it safe to delete those deposed objects?",
}


class _Next(Enum):
    PRINT = auto()
    SAVE = auto()
    RUN = auto()


def run_wizard(selection: Selection) -> int:
    try:
        incident = _evidence(selection)
        if not _show_findings(incident):
            return 1 if incident.findings.unchecked else 0
        blockers = dict.fromkeys(each.blocker for each in incident.report().recovery.operations if each.blocker)
        choices = Choices(handled=frozenset(each for each in blockers if prompts.confirm(_DEALT_WITH[each])))
        choices = replace(choices, plan_arguments=ask_plan_arguments(incident))
        if not blocking(incident.findings.leftovers, Activity.TAINT, choices.handled):  # nor could it plan
            incident = _decide_what_is_at_risk(incident, choices)
        included, replaced_already = _decide_unknowns(incident)
        choices = _choose_instances(incident, replace(choices, include=included))
        choices, ran_already = _choose_actions(incident, choices)
        if fine := (*replaced_already, *ran_already):
            show(accepted(*accept(incident.selection, fine, show)._replace(still_lost=())))
        if incident.report(choices).recovery.replace:
            choices = replace(choices, strategy=_strategy())
        return _finish(incident, choices)
    except (KeyboardInterrupt, EOFError):
        prompts.say("Stopped. Nothing was changed that you had not said yes to.")
        return INTERRUPTED


def _show_findings(incident: Incident) -> bool:
    """Whether there is anything to ask about."""
    report = incident.report(_finishing(incident, Choices()))
    operations = report.recovery.operations
    urgent = [each for each in operations if each.blocker or isinstance(each, PushState)]
    lines = [*diagnosis(report), *steps(report.recovery, urgent), *footer(report)]
    show(lines)
    can_run = any(each.activity for each in operations)
    if not (can_run or incident.findings.to_replace or Condition.UNKNOWN in report.conditions):
        show(steps(report.recovery, [each for each in operations if each not in urgent]))
        return False
    if len(lines) > shutil.get_terminal_size().lines - 10:  # the headline has scrolled away, or soon will
        prompts.say(" ".join(report.conclusion()), "bold")
    return True


def _finishing(incident: Incident, choices: Choices) -> Choices:
    """With the rest of the failed plan, if there is one."""
    return replace(choices, finishes=bool(incident.report().recovery.resume))


def _evidence(flags: Selection) -> Incident:
    while True:
        try:
            incident = load(flags)
            if incident.evidence.state or not (
                state := prompts.existing_file("No state was found. The state file (Enter for none):")
            ):
                return incident
            flags = replace(flags, state=state)
        except TfmendError as error:
            if flags.history and not flags.names_a_run:
                raise
            asks_anyway = isinstance(error, NoEvidenceError | AmbiguousError)
            prompts.say(f"{error}." if asks_anyway else error.in_full, "yellow")
            plan = prompts.existing_file("The saved plan that failed (Enter for none):")
            log = prompts.file_or_paste("The apply's log, or - to paste its error (Enter for none):")
            if not plan and not log:
                if not (isinstance(error, NoEvidenceError) and prompts.confirm(_AUDIT)):
                    raise
                flags = replace(flags, history=BACKEND)
                continue
            state = prompts.existing_file("The state (Enter to use the folder's):")
            flags = replace(flags, plan=plan, logs=[log] if log else None, state=state)


def _decide_what_is_at_risk(incident: Incident, choices: Choices) -> Incident:
    at_risk = incident.findings.having(Verdict.AT_RISK)
    if not at_risk or not prompts.confirm(f"Make a fresh plan to settle {len(at_risk):,} at risk? It changes nothing."):
        return incident
    seen_finished = with_fresh_plan(incident, choices, show)
    if seen_finished is None:
        prompts.say("The plan failed, so they stay at risk. Replacing them is right either way.", "yellow")
        return incident
    show([Line(), *diagnosis(seen_finished.report(), causes=False), Line()])
    return seen_finished


def _decide_unknowns(incident: Incident) -> tuple[tuple[Address, ...], tuple[Address, ...]]:
    """Those to replace, and those that the user knows to be fine."""
    unknown = incident.findings.having(Verdict.UNKNOWN)
    decided: dict[Address, bool | None] = {}
    for number, each in enumerate(unknown):
        words = explain(each)
        show([Line(), Line(words.name, "bold"), paragraph(f"{words.reason} {words.advice}", "  ")])
        answers: dict[str, tuple[bool | None, bool]] = {
            "I cannot tell yet: leave it alone": (None, False),
            "It is still stale: replace it": (True, False),
            "It is fine: accept it": (False, False),
        }
        if (rest := len(unknown) - number) > 1:
            answers |= {f"Leave all {rest:,} alone": (None, True), f"Replace all {rest:,}": (True, True)}
        stale, for_all = prompts.select(f"Unknown {number + 1} of {len(unknown)}: what did you find?", answers)
        decided |= dict.fromkeys((other.address for other in (unknown[number:] if for_all else [each])), stale)
        if for_all:
            break
    fine = tuple(each for each, stale in decided.items() if stale is False)
    return tuple(each for each, stale in decided.items() if stale), fine


def _choose_instances(incident: Incident, choices: Choices) -> Choices:
    findings, items = incident.findings, []
    for each in findings.replacements:
        if each.verdict.needs_replace or each.address in choices.include:
            pulled = findings.cascade.of([each.address], 100)
            remark = (
                spoken(each.verdict)
                + " (inferred)" * each.is_inferred
                + (f", pulls in {len(pulled)}{'+' * (len(pulled) == 100)}" if pulled else "")
            )
            description = f"pulls in {some_of(pulled, 2)}" if pulled else "pulls in nothing else"
            items.append((each.address, str(each.address), remark, description))
    if not items:
        return choices
    inferred = findings.left_alone.difference(choices.include)
    ticked = prompts.tick(f"Replace which of {len(items):,}?", items, unticked=inferred)
    excluded = tuple(each for each in findings.to_replace if each not in ticked and each not in inferred)
    return replace(
        choices, include=tuple(each for each in ticked if each in {*choices.include, *inferred}), exclude=excluded
    )


def _choose_actions(incident: Incident, choices: Choices) -> tuple[Choices, tuple[Address, ...]]:
    """Also those that the user knows to have run."""
    answers = {"I cannot tell yet: leave it alone": None, "It did not run: invoke it": False, "It ran": True}
    ran: dict[Address, bool | None] = {}
    for each in incident.findings.actions:
        if each.verdict is Verdict.UNKNOWN and each.action_call.action not in ran and not each.invocation.lacks_key:
            show([Line(), Line(str(each.action_call), "bold"), paragraph(explain(each).reason, "  ")])
            ran[each.action_call.action] = prompts.select("Did it have its effect?", answers)
    choices = replace(choices, include_actions=tuple(each for each in ran if ran[each] is False))
    listed = list(dict.fromkeys(each.action_call.action for each in incident.report(choices).recovery.invocations))
    items = [(each, str(each), "action", "runs after the apply") for each in listed]
    ticked = set(prompts.tick(f"Invoke which of {len(items):,}?", items) if items else ())
    excluded = tuple(each for each in listed if each not in ticked)
    return replace(choices, exclude_actions=excluded), tuple(each for each in ran if ran[each])


def _strategy() -> Strategy:
    answers = {
        "-replace: touches nothing until the apply, but lives only in that plan": Strategy.REPLACE,
        "taint: stays in state if this fails too, but skips destroy provisioners": Strategy.TAINT,
    }
    return prompts.select("How?", answers)


def _finish(incident: Incident, choices: Choices) -> int:
    recovery = incident.report(finishing := _finishing(incident, choices)).recovery
    show([*steps(recovery), Line()])
    if recovery.overflows or not any(each.activity for each in recovery.operations):
        return int(recovery.overflows)
    has_script = incident.report(choices).recovery.has_work
    answers = {"Print the script": _Next.PRINT, "Save the script": _Next.SAVE} if has_script else {}
    if any(each.blocker for each in recovery.operations):
        prompts.say("Running it waits for the steps that are your call.", "yellow")
    else:
        answers["Run it: plan, verify, and ask before applying"] = _Next.RUN
    work = f"{plural(len(recovery.replace), 'instance')} to replace"
    work += f", {plural(len(recovery.rewinds), 'update')} to make again" if recovery.rewinds else ""
    work += f", {plural(len(recovery.invocations), 'action')} to invoke" if recovery.invocations else ""
    chosen = prompts.select(f"{work}. What now?", answers) if has_script else _Next.RUN
    if chosen is _Next.RUN:
        return run_recovery(incident, finishing)
    folder = str(Path(incident.place.folder).absolute())
    incident, choices = with_values_in_files(incident, choices, show)
    if chosen is _Next.PRINT:
        emit("\n" + script(incident.report(choices).recovery, folder))
        return 0
    path = prompts.new_file("Save as (.ps1 for PowerShell):", "recovery.sh")
    choices = replace(choices, shell=Shell.POWERSHELL if path.suffix == ".ps1" else Shell.SH)
    path.write_text(script(incident.report(choices).recovery, folder), encoding="utf-8", newline="\n")
    path.chmod(0o700)
    prompts.say(f"Saved {path}. It plans and verifies, and applies nothing.")
    return 0
