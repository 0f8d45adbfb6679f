"""The wizard's questions before a recovery runs. `run_wizard` asks them in order."""

from contextlib import ExitStack
from dataclasses import replace

from tfmend.cli.output import show
from tfmend.cli.wizard import prompts
from tfmend.cli.wizard.screens import CLEARED_BY_THE_RECOVERY, opening_screen, what_stays
from tfmend.cli.wizard.while_running import ask_plan_arguments, run_recovery
from tfmend.core.verdicts import Verdict
from tfmend.errors import TfmendError
from tfmend.incident.load import Incident, NoEvidenceError, load
from tfmend.read.address import Address
from tfmend.recover.accept import accept
from tfmend.recover.planning.blockers import Activity, blocking
from tfmend.recover.planning.choices import Blocker, Choices
from tfmend.recover.planning.operations import ByHand, Role
from tfmend.recover.planning.planner import Recovery
from tfmend.recover.wizard import variables_without_a_value, with_fresh_plan
from tfmend.report.audit import accepted
from tfmend.report.conditions import Condition
from tfmend.report.lines import Line, paragraph
from tfmend.report.reasons import explain, spoken
from tfmend.report.text import diagnosis, on_one_screen, text_report
from tfmend.report.what_to_do import steps
from tfmend.system.root.folder import AmbiguousError
from tfmend.system.root.selection import BACKEND, Selection
from tfmend.text import some_of

INTERRUPTED = 130
_AUDIT_QUESTION = "Look for old losses in the backend's state history? It only reads."

_BLOCKER_QUESTIONS = {
    Blocker.STATE: "Is the failed apply's state saved in the backend by now?",
    Blocker.DEPOSED: "Is it safe to delete the deposed objects of {addresses}?",
}
"""The blockers that only a person can clear. The recovery itself asks about a lock and about orphans."""


def run_wizard(selection: Selection) -> int:
    """Show the findings, ask what they leave open, and run the recovery. Returns the exit code."""
    with ExitStack() as at_the_end:
        try:
            return _ask_and_recover(_load_or_ask_for_evidence(selection, at_the_end))
        except (KeyboardInterrupt, EOFError):
            prompts.say("Stopped. Nothing was changed that you had not said yes to.")
            return INTERRUPTED


def _ask_and_recover(incident: Incident) -> int:
    choices = Choices(finishes=bool(incident.report().recovery.resume))
    report = incident.report(choices)
    if not (
        _can_run(incident, report.recovery) or incident.findings.to_replace or Condition.UNKNOWN in report.conditions
    ):
        show(text_report(incident.report()))
        return 1 if incident.findings.unchecked else 0
    show([*opening_screen(report), Line()])
    if (handled := _ask_about_blockers(report.recovery)) is None:
        prompts.say('Nothing was changed. Take the steps under "Left behind", and run the wizard again.')
        return 0
    choices = replace(choices, handled=handled)
    if decides_risk := _needs_a_fresh_plan(incident, choices):
        choices = _with_missing_variables(incident, choices)
        incident = _decide_what_is_at_risk(incident, choices)
    included, replaced_already = _decide_unknowns(incident)
    choices, declined = _choose_instances(incident, replace(choices, include=included))
    choices, ran_already = _choose_actions(incident, choices)
    if to_accept := (*replaced_already, *ran_already):
        show(accepted(*accept(incident.selection, to_accept, show)._replace(still_lost=())))
    recovery = incident.report(choices).recovery
    if recovery.has_too_many_flags or not _can_run(incident, recovery):
        rest = [step for step in recovery.by_hand if step.role not in (Role.LEFTOVER, Role.SAVE_STATE)]
        show([*steps(recovery, rest, "Next"), *what_stays(declined, incident.place)])
        return int(recovery.has_too_many_flags)
    if declined and not recovery.replace:
        prompts.say(f"The plan below finishes the rest of the apply, without {some_of(declined)}.")
    code = run_recovery(incident, choices if decides_risk else _with_missing_variables(incident, choices))
    show(what_stays(declined, incident.place))
    return code


def _can_run(incident: Incident, recovery: Recovery) -> bool:
    """Whether the recovery has a step to run, a lock to release or an object to import."""
    has_a_root = incident.evidence.state or incident.evidence.config_now
    can_clear = has_a_root and not incident.place.runs_remotely
    return any(step.activity or (can_clear and step.blocker in CLEARED_BY_THE_RECOVERY) for step in recovery.operations)


def _ask_about_blockers(recovery: Recovery) -> frozenset[Blocker] | None:
    """The blockers that the user has cleared by hand. None as soon as one of them is still in the way."""
    handled = set()
    for blocker, question in _BLOCKER_QUESTIONS.items():
        if left := [
            step.leftover for step in recovery.operations if isinstance(step, ByHand) and step.blocker is blocker
        ]:
            addresses = list(dict.fromkeys(leftover.address for leftover in left))
            if not prompts.confirm(question.format(addresses=some_of(addresses))):
                return None
            handled.add(blocker)
    return frozenset(handled)


def _with_missing_variables(incident: Incident, choices: Choices) -> Choices:
    missing = variables_without_a_value(incident)
    return replace(choices, plan_arguments=ask_plan_arguments(incident, missing)) if missing else choices


def _load_or_ask_for_evidence(flags: Selection, at_the_end: ExitStack) -> Incident:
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
            log = prompts.file_or_paste("The apply's log, or - to paste its error (Enter for none):", at_the_end)
            if not plan and not log:
                if not (isinstance(error, NoEvidenceError) and prompts.confirm(_AUDIT_QUESTION)):
                    raise
                flags = replace(flags, history=BACKEND)
                continue
            state = prompts.existing_file("The state (Enter to use the folder's):")
            flags = replace(flags, plan=plan, logs=[log] if log else None, state=state)


def _needs_a_fresh_plan(incident: Incident, choices: Choices) -> bool:
    """Whether a replacement is at risk, and a plan can be made now to decide that."""
    # What blocks a taint, such as a held lock, would block the plan too.
    is_blocked = blocking(incident.findings.leftovers, Activity.TAINT, choices.handled)
    return bool(incident.findings.having(Verdict.AT_RISK)) and not is_blocked and not incident.place.runs_remotely


def _decide_what_is_at_risk(incident: Incident, choices: Choices) -> Incident:
    """Make a plan, which shows whether each replacement that is at risk is lost or will come by itself."""
    show([paragraph("The wizard makes a plan to see whether what is at risk is lost. That changes nothing.")])
    with_plan = with_fresh_plan(incident, choices, show)
    if with_plan is None:
        prompts.say("That plan failed. Replacing what is at risk is right either way.", "yellow")
        return incident
    report = with_plan.report()
    show([Line(), *on_one_screen(lambda limit: diagnosis(report, causes=False, limit=limit)), Line()])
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
            "It is stale: replace it": (True, False),
            "It is fine: accept it": (False, False),
        }
        if (rest := len(unknown) - number) > 1:
            answers |= {f"Leave all {rest:,} alone": (None, True), f"Replace all {rest:,}": (True, True)}
        stale, for_all = prompts.select(f"Does {replacement.address} still need replacing?", answers)
        is_stale |= dict.fromkeys((other.address for other in (unknown[number:] if for_all else [replacement])), stale)
        if for_all:
            break
    to_accept = tuple(address for address, stale in is_stale.items() if stale is False)
    return tuple(address for address, stale in is_stale.items() if stale), to_accept


def _choose_instances(incident: Incident, choices: Choices) -> tuple[Choices, list[Address]]:
    """Ask which of the lost or at-risk instances to replace. Returns the new choices, and the instances declined.

    In a checklist, a loss that is only inferred starts unticked.
    """
    findings, items = incident.findings, []
    for replacement in findings.replacements:
        if replacement.verdict.needs_replace and replacement.address not in choices.include:
            pulled = findings.cascade.of([replacement.address], 100)
            remark = (
                spoken(replacement.verdict)
                + " (inferred)" * replacement.is_inferred
                + (f", triggers {len(pulled)}{'+' * (len(pulled) == 100)} more" if pulled else "")
            )
            description = f"It also replaces {some_of(pulled, 2)}" if pulled else "It triggers no other replacement."
            items.append((replacement.address, str(replacement.address), remark, description))
    offered, inferred = [address for address, *_ in items], findings.left_alone
    if len(offered) > 1:
        ticked = set(prompts.tick(f"Replace which of these {len(items):,} objects?", items, unticked=inferred))
    else:
        ticked = {address for address in offered if prompts.confirm(f"Replace {address}?")}
    declined = [address for address in offered if address not in ticked]
    include = (*choices.include, *(address for address in offered if address in ticked and address in inferred))
    exclude = tuple(address for address in declined if address not in inferred)
    return replace(choices, include=include, exclude=exclude), declined


def _choose_actions(incident: Incident, choices: Choices) -> tuple[Choices, tuple[Address, ...]]:
    """Ask whether each unknown action ran, and, if several are lost, which of them to invoke.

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
            ran[judged.action_call.action] = prompts.select(f"Did {judged.action_call.action} run?", answers)
    choices = replace(choices, include_actions=tuple(action for action in ran if ran[action] is False))
    listed = list(dict.fromkeys(judged.action_call.action for judged in incident.report(choices).recovery.invocations))
    items = [(action, str(action), "action", "runs after the apply") for action in listed]
    # A single action needs no checklist, since the recovery asks before it invokes.
    ticked = set(prompts.tick(f"Invoke which of these {len(items):,} actions?", items) if len(items) > 1 else listed)
    excluded = tuple(action for action in listed if action not in ticked)
    return replace(choices, exclude_actions=excluded), tuple(action for action in ran if ran[action])
