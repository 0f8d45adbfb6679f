"""What the evidence could not show. "Could not check" must never read as "all clear"."""

from collections.abc import Iterator

from tfmend.diagnosis.causes import applies_nothing
from tfmend.evidence.bundle import Evidence
from tfmend.evidence.log.model import Ending
from tfmend.evidence.plan.model import REPLACING, Action, Coverage, Reason
from tfmend.text import some_of


def unchecked(evidence: Evidence) -> Iterator[str]:
    """Reasons why a lost replacement could be missing from the findings."""
    if evidence.state is None:
        yield "There is no state. Pass --state, or run this in the initialised folder."
    if not evidence.attempts and not evidence.cleared:
        yield "There is neither a plan nor a log. Pass --plan, --log or both."
    has_real_plan = any(plan.coverage is not Coverage.INFERRED for plan, _ in evidence.attempts)
    for plan, run in evidence.attempts:
        if plan.coverage is Coverage.WHOLE:
            continue
        if plan.coverage is Coverage.INFERRED:
            if not has_real_plan:
                yield (
                    f"There is no plan, and {plan.source} does not print one, so a lost -replace cannot be seen"
                    + ("." if evidence.config else ", nor any trigger without the configuration.")
                    + " Pass --plan, or the output of plan with --log."
                )
            continue
        if plan.coverage is Coverage.FRAGMENT:
            yield f"The plan printed in {plan.source} is not whole. Pass the saved plan with --plan."
        if evidence.config is None:
            yield f"{plan.source} leaves instances out, and only the configuration shows which are owed. Pass --config."
        elif evidence.state and not (run and applies_nothing(run)):
            outside = (address for address in evidence.state.objects if address not in plan.changes)
            if blind := [address for address in outside if evidence.config.is_blind_to(address)]:
                yield f"The triggers of {some_of(blind)} could not be read, and {plan.source} leaves them out."


def evidence_notes(evidence: Evidence) -> Iterator[str]:
    """Shortcomings that cost certainty, but hide nothing."""
    config = evidence.config
    if evidence.cleared and not evidence.attempts:
        yield "The last run through tfmend left nothing owed, and the state has not changed since."
    for plan, run in evidence.attempts:
        if run is None:
            yield f"There is no log of applying {plan.source}, so the cause is unknown and verdicts are less sure."
            if evidence.state and plan.serial is not None and plan.serial == evidence.state.serial:
                yield f"The state has not changed since {plan.source} was made. Perhaps it was never applied."
            continue
        if run.ending is Ending.NONE and not run.uncut:
            yield (
                f"{run.source} has no ending: the run was killed, the log was cut short, or it lacks stderr. "
                "Its silence proves nothing."
            )
        if run.has_holes:
            yield f"Lines are missing or masked in {run.source}. Its silence proves nothing."
        busy = (
            any(change.action is not Action.NO_OP for change in plan.changes.values())
            or plan.coverage is Coverage.INFERRED
        )
        if not run.operations and busy and not applies_nothing(run):
            yield f"{run.source} has no progress lines (-concise, or only stderr). Its silence proves nothing."
        if strange := [
            address
            for address, change in plan.changes.items()
            if change.action is Action.UNRECOGNISED and plan.coverage is not Coverage.INFERRED
        ]:
            yield f"{plan.source} has an action that this tfmend does not know, on {some_of(strange)}."
    triggered = [
        address
        for plan, _ in evidence.attempts
        for address, change in plan.changes.items()
        if change.reason is Reason.TRIGGERED and change.action in REPLACING
    ]
    if config is None:
        if triggered:
            yield "There is no configuration, so triggers are guessed from state's dependencies. Pass --config."
        return
    yield from (f"In the configuration, {problem}." for problem in dict.fromkeys(config.unread_modules.values()))
    yield from (
        f"In the configuration, the block at {place} could not be parsed."
        for place in dict.fromkeys(config.unreadable.values())
    )
    blocks = {address.resource for address in triggered}
    if missing := [
        each
        for each in blocks
        if not config.is_blind_to(each) and not ((block := config.block(each)) and block.triggers)
    ]:
        yield (
            f"The configuration has no replace_triggered_by for {some_of(sorted(missing))}, which the plan triggers. "
            "Has it changed since?"
        )
