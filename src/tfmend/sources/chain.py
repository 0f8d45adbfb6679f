"""From what was read to the attempts that lead to the present state, and what had to be left out."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tfmend.errors import TfmendError
from tfmend.evidence.formats import RECOVERY_PLAN
from tfmend.evidence.log.builder import join_runs
from tfmend.evidence.note import Note
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.remarks import NoteKind, Remark
from tfmend.evidence.state import State
from tfmend.sources.runs import Runs
from tfmend.sources.saved_plan import saved_plan
from tfmend.sources.states import States
from tfmend.sources.store import Ledger
from tfmend.timeline.calls import with_saved_changes
from tfmend.timeline.checkpoint import Checkpoint
from tfmend.timeline.found import Tied, tie_in
from tfmend.timeline.matching import check_state, is_from_later, is_undone
from tfmend.timeline.noted import note_of, with_noted_run
from tfmend.timeline.ordering import in_order
from tfmend.timeline.pairing import attempts_of, with_hindsight
from tfmend.timeline.records import Attempt
from tfmend.timeline.unapplied import was_never_applied
from tfmend.timeline.units import runs_of


class Chain(NamedTuple):
    attempts: list[Attempt]
    """Oldest first."""
    checkpoint: Checkpoint | None
    settled: frozenset[Attempt]
    notes: list[Remark]
    note: Note | None
    note_is_a_copy: bool


def chain_to(
    states: States, runs: Runs, ledger: Ledger, unit: str | None, home: Path, is_live: bool, next_plan: Plan | None
) -> Chain:
    state = states.true
    loose = _loose(runs, unit, state)
    kept, undone = _kept(ledger, state, runs, is_live, bool(loose.sequences))
    left_out = [*runs.unreadable, *loose.left_out]
    checkpoint = ledger.checkpoint(state)
    if left_out and not (loose.sequences or kept or checkpoint or (state and state.note)):
        raise left_out[0]
    vouched = set(checkpoint.runs if checkpoint else ())
    recovery = _unlogged_recovery(home, state, vouched)
    attempts = in_order([kept, *loose.sequences, recovery if kept or loose.sequences else []])
    attempts = list(map(with_saved_changes, with_hindsight(attempts)))
    if states.recovered:
        attempts = [Attempt(plan, run and replace(run, state_recovered=True)) for plan, run in attempts]
    named = {each.plan for each in (*kept, *(loose.sequences[0] if runs.are_named else ()))}
    note, is_a_copy = note_of(state, [each for each in attempts if not (vouched and vouched & each.names())])
    attempts = [with_noted_run(each, note) for each in attempts] if note else attempts
    never = _never_applied(attempts, named, state, next_plan) if state else []
    attempts = [each for each in attempts if each.plan not in never]
    if state:
        check_state(state, attempts, is_live)
    settled = frozenset(each for each in attempts if vouched and vouched & each.names())
    notes = [*undone, *(Remark(NoteKind.LEFT_OUT_FILE, str(each)) for each in left_out)]
    notes += [Remark(NoteKind.NEVER_APPLIED, each.source) for each in never]
    return Chain(attempts, checkpoint, settled, notes, note, is_a_copy)


def _kept(
    ledger: Ledger, state: State | None, runs: Runs, is_live: bool, has_other_evidence: bool
) -> tuple[list[Attempt], list[Remark]]:
    """The kept runs that lead to this state, and a note if it was restored from before some."""
    attempts = [ledger.attempt(run, runs.store.opener) for run in ledger.runs()]
    if state is None or state.serial is None:
        return attempts, []
    attempts = [each for each in attempts if each.plan.lineage in ("", state.lineage)]
    earlier = [each for each in attempts if not is_from_later(each, state)]
    if not is_live:  # a copy may be old. That is an error, unless other files go with it.
        return earlier if has_other_evidence else attempts, []
    own = ledger.record().own_writes
    may_be_restored = own is None or own.lineage != state.lineage or own.last > state.serial
    undone = [each for each in earlier if may_be_restored and is_undone(each, state)]
    # The workspace may have been renamed.
    kept = [
        Attempt(replace(each.plan, workspace=runs.workspace), None if each in undone else each.run) for each in earlier
    ]
    return kept, [Remark(NoteKind.UNDONE)] if undone or earlier != attempts else []


def _loose(runs: Runs, unit: str | None, state: State | None) -> Tied:
    if not runs.are_named:
        return tie_in(runs.plans, runs.logs, unit, state)
    plan = runs.plans[0] if runs.plans else None
    joined = join_runs([run for log in runs.logs for run in runs_of(log, unit, plan, state)])
    return Tied([attempts_of(plan, joined, state)], [])


def _unlogged_recovery(home: Path, state: State | None, vouched: set[str]) -> list[Attempt]:
    """A recovery plan that the state has overtaken may have been applied, and so must cast doubt."""
    plan = stale_recovery_plan(home, state) if state else None
    return [Attempt(plan, None)] if plan and not vouched & Attempt(plan, None).names() else []


def stale_recovery_plan(home: Path, state: State) -> Plan | None:
    """The recovery.tfplan of this state, if the state has been written since, so that no engine would take it."""
    with suppress(TfmendError):
        plan = saved_plan(home / RECOVERY_PLAN, None).plan if (home / RECOVERY_PLAN).is_file() else None
        if plan and plan.lineage == state.lineage and (plan.serial or 0) < (state.serial or 0):
            return plan
    return None


def _never_applied(attempts: Sequence[Attempt], named: set[Plan], state: State, next_plan: Plan | None) -> list[Plan]:
    """A plan that the user names, or that tfmend began to apply, is taken at its word."""
    fresh = [Attempt(next_plan, None)] if next_plan else []
    return [
        plan
        for number, (plan, run) in enumerate(attempts)
        if run is None and plan not in named and was_never_applied(plan, [*attempts[number + 1 :], *fresh], state)
    ]
