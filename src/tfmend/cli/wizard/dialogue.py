"""The wizard's questions before a recovery runs. `run_wizard` asks them in order."""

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
from tfmend.report.text import diagnosis, footer
from tfmend.report.what_to_do import steps
from tfmend.system.root.folder import AmbiguousError
from tfmend.system.root.selection import BACKEND, Selection
from tfmend.text import plural, some_of

INTERRUPTED = 130
_AUDIT_QUESTION = "Look for old losses in the backend's state history? It only reads."

_BLOCKER_QUESTIONS = {
    Blocker.STATE: "Is the state saved?",
    Blocker.DEPOSED: "Is it safe to delete those deposed objects?",
}
"""The blockers that only a person can clear. The recovery itself asks about a lock and about orphans."""


class _Next(Enum):
    PRINT = auto()
    SAVE = auto()
    RUN = auto()


def run_wizard(selection: Selection) -> int:
    """Show the findings, ask what to do about them, and then print, save or run the recovery. Returns the exit code."""
    try:
        incident = _load_or_ask_for_evidence(selection)
        if not _show_findings(incident):
            return 1 if incident.findings.unchecked else 0
        blockers = dict.fromkeys(
            step.blocker
            for step in incident.report().recovery.operations
            if step.blocker in _BLOCKER_QUESTIONS and step.blocker
        )
        choices = Choices(
            handled=frozenset(blocker for blocker in blockers if prompts.confirm(_BLOCKER_QUESTIONS[blocker]))
        )
        choices = replace(choices, plan_arguments=ask_plan_arguments(incident))
        # What blocks a taint, such as a held lock, would block the fresh plan too.
        if not blocking(incident.findings.leftovers, Activity.TAINT, choices.handled):
            incident = _decide_what_is_at_risk(incident, choices)
        included, replaced_already = _decide_unknowns(incident)
        choices = _choose_instances(incident, replace(choices, include=included))
        choices, ran_already = _choose_actions(incident, choices)
        if to_accept := (*replaced_already, *ran_already):
            show(accepted(*accept(incident.selection, to_accept, show)._replace(still_lost=())))
        if incident.report(choices).recovery.replace:
            choices = replace(choices, strategy=_choose_strategy())
        return _print_save_or_run(incident, choices)
    except (KeyboardInterrupt, EOFError):
        prompts.say("Stopped. Nothing was changed that you had not said yes to.")
        return INTERRUPTED


def _show_findings(incident: Incident) -> bool:
    """Print the diagnosis. Returns whether there is anything to ask about."""
    report = incident.report(_finishing(incident, Choices()))
    operations = report.recovery.operations
    urgent = [step for step in operations if step.blocker or isinstance(step, PushState)]
    lines = [*diagnosis(report), *steps(report.recovery, urgent), *footer(report)]
    show(lines)
    can_run = any(step.activity for step in operations)
    if not (can_run or incident.findings.to_replace or Condition.UNKNOWN in report.conditions):
        show(steps(report.recovery, [step for step in operations if step not in urgent]))
        return False
    if len(lines) > shutil.get_terminal_size().lines - 10:  # the headline has scrolled away, or soon will
        prompts.say(" ".join(report.conclusion()), "bold")
    return True


def _finishing(incident: Incident, choices: Choices) -> Choices:
    """The choices, set to apply the rest of the failed plan too, if there is such a plan."""
    return replace(choices, finishes=bool(incident.report().recovery.resume))


def _load_or_ask_for_evidence(flags: Selection) -> Incident:
    """Load the incident, asking for the plan, the log or the state for as long as something is missing."""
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
                if not (isinstance(error, NoEvidenceError) and prompts.confirm(_AUDIT_QUESTION)):
                    raise
                flags = replace(flags, history=BACKEND)
                continue
            state = prompts.existing_file("The state (Enter to use the folder's):")
            flags = replace(flags, plan=plan, logs=[log] if log else None, state=state)


def _decide_what_is_at_risk(incident: Incident, choices: Choices) -> Incident:
    """Offer to make a plan, which shows whether each replacement that is at risk is lost or will come by itself."""
    at_risk = incident.findings.having(Verdict.AT_RISK)
    if not at_risk or not prompts.confirm(f"Make a fresh plan to settle {len(at_risk):,} at risk? It changes nothing."):
        return incident
    with_plan = with_fresh_plan(incident, choices, show)
    if with_plan is None:
        prompts.say("The plan failed, so they stay at risk. Replacing them is right either way.", "yellow")
        return incident
    show([Line(), *diagnosis(with_plan.report(), causes=False), Line()])
    return with_plan


def _decide_unknowns(incident: Incident) -> tuple[tuple[Address, ...], tuple[Address, ...]]:
    """Ask about each replacement whose verdict is unknown. Returns the addresses to replace, and those to accept."""
    unknown = incident.findings.having(Verdict.UNKNOWN)
    is_stale: dict[Address, bool | None] = {}
    for number, replacement in enumerate(unknown):
        explanation = explain(replacement)
        show([Line(), Line(explanation.name, "bold"), paragraph(f"{explanation.reason} {explanation.advice}", "  ")])
        # Each answer says whether the object is stale (None: cannot tell), and whether that goes for all the rest too.
        answers: dict[str, tuple[bool | None, bool]] = {
            "I cannot tell yet: leave it alone": (None, False),
            "It is still stale: replace it": (True, False),
            "It is fine: accept it": (False, False),
        }
        if (rest := len(unknown) - number) > 1:
            answers |= {f"Leave all {rest:,} alone": (None, True), f"Replace all {rest:,}": (True, True)}
        stale, for_all = prompts.select(f"Unknown {number + 1} of {len(unknown)}: what did you find?", answers)
        is_stale |= dict.fromkeys((other.address for other in (unknown[number:] if for_all else [replacement])), stale)
        if for_all:
            break
    to_accept = tuple(address for address, stale in is_stale.items() if stale is False)
    return tuple(address for address, stale in is_stale.items() if stale), to_accept


def _choose_instances(incident: Incident, choices: Choices) -> Choices:
    """Let the user tick the instances to replace. A loss that is only inferred starts unticked."""
    findings, items = incident.findings, []
    for replacement in findings.replacements:
        if replacement.verdict.needs_replace or replacement.address in choices.include:
            pulled = findings.cascade.of([replacement.address], 100)
            remark = (
                spoken(replacement.verdict)
                + " (inferred)" * replacement.is_inferred
                + (f", pulls in {len(pulled)}{'+' * (len(pulled) == 100)}" if pulled else "")
            )
            description = f"pulls in {some_of(pulled, 2)}" if pulled else "pulls in nothing else"
            items.append((replacement.address, str(replacement.address), remark, description))
    if not items:
        return choices
    inferred = findings.left_alone.difference(choices.include)
    ticked = prompts.tick(f"Replace which of {len(items):,}?", items, unticked=inferred)
    excluded = tuple(address for address in findings.to_replace if address not in ticked and address not in inferred)
    return replace(
        choices,
        include=tuple(address for address in ticked if address in {*choices.include, *inferred}),
        exclude=excluded,
    )


def _choose_actions(incident: Incident, choices: Choices) -> tuple[Choices, tuple[Address, ...]]:
    """Ask whether each unknown action ran, and let the user tick the actions to invoke.

    Returns the new choices, and the actions that the user says have run.
    """
    answers = {"I cannot tell yet: leave it alone": None, "It did not run: invoke it": False, "It ran": True}
    ran: dict[Address, bool | None] = {}
    for judged in incident.findings.actions:
        if (
            judged.verdict is Verdict.UNKNOWN
            and judged.action_call.action not in ran
            and not judged.invocation.lacks_key
        ):
            show([Line(), Line(str(judged.action_call), "bold"), paragraph(explain(judged).reason, "  ")])
            ran[judged.action_call.action] = prompts.select("Did it have its effect?", answers)
    choices = replace(choices, include_actions=tuple(action for action in ran if ran[action] is False))
    listed = list(dict.fromkeys(judged.action_call.action for judged in incident.report(choices).recovery.invocations))
    items = [(action, str(action), "action", "runs after the apply") for action in listed]
    ticked = set(prompts.tick(f"Invoke which of {len(items):,}?", items) if items else ())
    excluded = tuple(action for action in listed if action not in ticked)
    return replace(choices, exclude_actions=excluded), tuple(action for action in ran if ran[action])


def _choose_strategy() -> Strategy:
    answers = {
        "-replace: touches nothing until the apply, but lives only in that plan": Strategy.REPLACE,
        "taint: stays in state if this fails too, but skips destroy provisioners": Strategy.TAINT,
    }
    return prompts.select("How?", answers)


def _print_save_or_run(incident: Incident, choices: Choices) -> int:
    """Show the steps, ask whether to print them as a script, save that script or run them, and do so."""
    recovery = incident.report(finishing := _finishing(incident, choices)).recovery
    show([*steps(recovery), Line()])
    if recovery.has_too_many_flags or not any(step.activity for step in recovery.operations):
        return int(recovery.has_too_many_flags)
    has_script = incident.report(choices).recovery.has_work
    answers = {"Print the script": _Next.PRINT, "Save the script": _Next.SAVE} if has_script else {}
    if any(step.blocker in _BLOCKER_QUESTIONS for step in recovery.operations):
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
