"""Gathering the plans and logs: named by flags, lying in the folder, or kept by tfmend."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from tfmend.errors import TfmendError
from tfmend.read.engines import TERRAFORM, TOFU, EngineVersion
from tfmend.read.formats import RECOVERY_PLAN
from tfmend.read.log.builder import join_runs
from tfmend.read.log.run import Log, Run
from tfmend.read.note import Note
from tfmend.read.plan.plan import Plan
from tfmend.read.remarks import Remark, RemarkKind
from tfmend.read.state import State
from tfmend.runs.checkpoint import Checkpoint
from tfmend.runs.evidence import Apply
from tfmend.runs.files_in_the_folder import Tied, tie_in
from tfmend.runs.matching import check_state, is_from_later, is_undone, runs_of
from tfmend.runs.note import note_of, with_noted_run
from tfmend.runs.ordering import in_order
from tfmend.runs.pairing import applies_of, with_hindsight, with_saved_changes
from tfmend.runs.unlogged_applies import was_never_applied
from tfmend.system.engine import Engine
from tfmend.system.files import read_bytes
from tfmend.system.root.config import has_config
from tfmend.system.root.folder import Folder, engine_by_signs, log_file
from tfmend.system.root.saved_plan import saved_plan
from tfmend.system.root.selection import Selection
from tfmend.system.root.states import States
from tfmend.system.store import StateRecords, Store

FRESH_LOG_SECONDS = 3600


class Scope(Enum):
    USUAL = "the flags, or with none, whatever the folder holds"
    LIVE = "the same, against the state that the engine uses"
    SAVED_RUNS = "only the runs that tfmend kept, against that state"


@dataclass(frozen=True)
class Runs:
    """What was read, before anything is tied to a state."""

    plans: list[Plan]
    logs: list[Log]
    are_named: bool
    unreadable: list[TfmendError]
    workspace: str
    store: Store
    engine: EngineVersion
    via_terragrunt: bool

    @property
    def state_write_failed(self) -> bool:
        kept = (each.run() for each in self.store.runs()[-1:])
        return any(run and run.state_write_failed for run in (*_all_runs(self.logs), *kept))

    def old_logs(self) -> frozenset[str]:
        """A log holds no serial, so one that nobody named is taken for the last run only while it is fresh."""
        limit = time.time() - FRESH_LOG_SECONDS
        runs = () if self.are_named else _all_runs(self.logs)
        return frozenset(run.source for run in runs if run.saved_at and run.saved_at < limit)


def gather(flags: Selection, folder: Folder, home: Folder, scope: Scope, opener: Engine) -> Runs:
    unreadable: list[TfmendError] = []
    usable = opener if home.is_initialised or has_config(home.path) else None
    plans, logs = ([], []) if scope is Scope.SAVED_RUNS else _loose(flags, folder, usable, unreadable)
    workspace = home.selected_workspace()
    theirs = [plan.workspace for plan in sorted(plans, key=lambda each: each.saved_at or 0) if plan.workspace]
    # A plan that merely lies there names the workspace only where no other state could be meant, as among artifacts.
    if theirs and workspace not in theirs and (flags.names_a_run or not home.may_have_a_state(workspace)):
        workspace = theirs[-1]
    store = Store(home.unit, workspace, opener)
    terragrunt = home.uses_terragrunt or any(run.via_terragrunt for run in _all_runs(logs))
    signs: list[Plan | Run] = [
        *(each.apply(opener).plan for each in store.runs()[-1:] if not flags.engine),
        *plans,
        *_all_runs(logs),
    ]
    engine = _engine(flags.engine, signs, home)
    return Runs(plans, logs, flags.names_a_run, unreadable, workspace, store, engine, terragrunt)


def _loose(
    flags: Selection, folder: Folder, opener: Engine | None, unreadable: list[TfmendError]
) -> tuple[list[Plan], list[Log]]:
    if not flags.names_a_run:
        return folder.plans(opener, unreadable), folder.logs()
    plans = [saved_plan(flags.plan, opener).plan] if flags.plan else []
    return plans, [log_file(name, read_bytes(name)) for name in flags.logs or ()]


def _engine(given: str | None, signs: Sequence[Plan | Run], home: Folder) -> EngineVersion:
    engine = EngineVersion(next((name for name in (TOFU, TERRAFORM) if name in Path(given or "").name), ""))
    for sign in signs:
        engine = engine.filled_from(sign.engine)
    return engine.filled_from(EngineVersion(engine_by_signs(home.path)))


def _all_runs(logs: Sequence[Log]) -> list[Run]:
    return [run for log in logs for runs in log.units.values() for run in runs]


# MERGED: From what was read to the attempts that lead to the present state, and what had to be left out.


class Chain(NamedTuple):
    applies: list[Apply]
    """Oldest first."""
    checkpoint: Checkpoint | None
    seen_finished: frozenset[Apply]
    notes: list[Remark]
    note: Note | None
    note_is_a_copy: bool


def chain_to(
    states: States,
    runs: Runs,
    records: StateRecords,
    unit: str | None,
    home: Path,
    is_live: bool,
    next_plan: Plan | None,
) -> Chain:
    state = states.true
    loose = _tied_to_the_state(runs, unit, state)
    kept, undone = _kept(records, state, runs, is_live, bool(loose.sequences))
    left_out = [*runs.unreadable, *loose.left_out]
    checkpoint = records.checkpoint(state)
    if left_out and not (loose.sequences or kept or checkpoint or (state and state.note)):
        raise left_out[0]
    seen_finished_names = set(checkpoint.runs if checkpoint else ())
    recovery = _unlogged_recovery(home, state, seen_finished_names)
    applies = in_order([kept, *loose.sequences, recovery if kept or loose.sequences else []])
    applies = list(map(with_saved_changes, with_hindsight(applies)))
    if states.recovered:
        applies = [Apply(plan, run and replace(run, state_recovered=True)) for plan, run in applies]
    named = {each.plan for each in (*kept, *(loose.sequences[0] if runs.are_named else ()))}
    note, is_a_copy = note_of(
        state, [each for each in applies if not (seen_finished_names and seen_finished_names & each.names())]
    )
    applies = [with_noted_run(each, note) for each in applies] if note else applies
    never = _never_applied(applies, named, state, next_plan) if state else []
    applies = [each for each in applies if each.plan not in never]
    if state:
        check_state(state, applies, is_live)
    seen_finished = frozenset(each for each in applies if seen_finished_names and seen_finished_names & each.names())
    notes = [*undone, *(Remark(RemarkKind.LEFT_OUT_FILE, str(each)) for each in left_out)]
    notes += [Remark(RemarkKind.NEVER_APPLIED, each.source) for each in never]
    return Chain(applies, checkpoint, seen_finished, notes, note, is_a_copy)


def _kept(
    records: StateRecords, state: State | None, runs: Runs, is_live: bool, has_other_evidence: bool
) -> tuple[list[Apply], list[Remark]]:
    """The kept runs that lead to this state, and a note if it was restored from before some."""
    applies = [records.apply(run, runs.store.opener) for run in records.runs()]
    if state is None or state.serial is None:
        return applies, []
    applies = [each for each in applies if each.plan.lineage in ("", state.lineage)]
    earlier = [each for each in applies if not is_from_later(each, state)]
    if not is_live:  # a copy may be old. That is an error, unless other files go with it.
        return earlier if has_other_evidence else applies, []
    own = records.record().own_writes
    may_be_restored = own is None or own.lineage != state.lineage or own.last > state.serial
    undone = [each for each in earlier if may_be_restored and is_undone(each, state)]
    # The workspace may have been renamed.
    kept = [
        Apply(replace(each.plan, workspace=runs.workspace), None if each in undone else each.run) for each in earlier
    ]
    return kept, [Remark(RemarkKind.UNDONE)] if undone or earlier != applies else []


def _tied_to_the_state(runs: Runs, unit: str | None, state: State | None) -> Tied:
    if not runs.are_named:
        return tie_in(runs.plans, runs.logs, unit, state)
    plan = runs.plans[0] if runs.plans else None
    joined = join_runs([run for log in runs.logs for run in runs_of(log, unit, plan, state)])
    return Tied([applies_of(plan, joined, state)], [])


def _unlogged_recovery(home: Path, state: State | None, seen_finished_names: set[str]) -> list[Apply]:
    """A recovery plan that the state has overtaken may have been applied, and so must cast doubt."""
    plan = stale_recovery_plan(home, state) if state else None
    return [Apply(plan, None)] if plan and not seen_finished_names & Apply(plan, None).names() else []


def stale_recovery_plan(home: Path, state: State) -> Plan | None:
    """The recovery.tfplan of this state, if the state has been written since, so that no engine would take it."""
    with suppress(TfmendError):
        plan = saved_plan(home / RECOVERY_PLAN, None).plan if (home / RECOVERY_PLAN).is_file() else None
        if plan and plan.lineage == state.lineage and (plan.serial or 0) < (state.serial or 0):
            return plan
    return None


def _never_applied(applies: Sequence[Apply], named: set[Plan], state: State, next_plan: Plan | None) -> list[Plan]:
    """A plan that the user names, or that tfmend began to apply, is taken at its word."""
    fresh = [Apply(next_plan, None)] if next_plan else []
    return [
        plan
        for number, (plan, run) in enumerate(applies)
        if run is None and plan not in named and was_never_applied(plan, [*applies[number + 1 :], *fresh], state)
    ]
