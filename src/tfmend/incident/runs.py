"""Finding the plans and logs, and putting their applies in order.

`find_runs` reads the files that flags name or that lie in the folder. Once the state is known, `chain_to` adds the
saved runs from the store, and keeps the applies that led to that state.
"""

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
from tfmend.runs.files_in_the_folder import PairedFiles, pair_found_files
from tfmend.runs.matching import check_state, is_from_later, is_undone, runs_of
from tfmend.runs.note import note_of, with_noted_run
from tfmend.runs.ordering import in_order
from tfmend.runs.pairing import applies_of, with_hindsight, with_saved_changes
from tfmend.runs.unlogged_applies import was_never_applied
from tfmend.system.engine import Engine
from tfmend.system.files import read_bytes
from tfmend.system.root.config import has_config
from tfmend.system.root.folder import Folder, engine_from_files, log_file
from tfmend.system.root.saved_plan import saved_plan
from tfmend.system.root.selection import Selection
from tfmend.system.root.states import States
from tfmend.system.store import StateRecords, Store

FRESH_LOG_SECONDS = 3600


class Scope(Enum):
    """Which evidence a command reads."""

    USUAL = "the flags, or with none, whatever the folder holds"
    LIVE = "the same, against the state that the engine uses"
    SAVED_RUNS = "only the runs that tfmend kept, against that state"


@dataclass(frozen=True)
class Runs:
    """The plans and logs that were read, before any of them is matched with a state."""

    plans: list[Plan]
    logs: list[Log]
    are_named: bool
    """Whether --plan or --log named the files. If not, they were found in the folder."""
    unreadable: list[TfmendError]
    workspace: str
    store: Store
    engine: EngineVersion
    via_terragrunt: bool

    @property
    def state_write_failed(self) -> bool:
        """Whether a log, or the newest saved run, shows that the engine could not save the state."""
        last_saved = (saved.run() for saved in self.store.runs()[-1:])
        return any(run and run.state_write_failed for run in (*_all_runs(self.logs), *last_saved))

    def old_logs(self) -> frozenset[str]:
        """The logs that were found in the folder and are too old to be taken for the last run.

        A log holds no serial, so its age is all there is to go by. A log that the user names is never too old.
        """
        limit = time.time() - FRESH_LOG_SECONDS
        runs = () if self.are_named else _all_runs(self.logs)
        return frozenset(run.source for run in runs if run.saved_at and run.saved_at < limit)


class Chain(NamedTuple):
    """The applies that led to the present state, and what else is known of them."""

    applies: list[Apply]
    """Oldest first."""
    checkpoint: Checkpoint | None
    """The last state that tfmend has judged."""
    seen_finished: frozenset[Apply]
    """The applies that the checkpoint lists as finished."""
    remarks: list[Remark]
    """What had to be left out, and why."""
    note: Note | None
    note_is_a_copy: bool
    """Whether the note is gone from the state, and was read from the prior state inside a saved plan."""


def find_runs(flags: Selection, folder: Folder, home: Folder, scope: Scope, opener: Engine) -> Runs:
    """Read the plans and logs, and work out from them the workspace and the engine."""
    unreadable: list[TfmendError] = []
    usable = opener if home.is_initialised or has_config(home.path) else None
    plans, logs = ([], []) if scope is Scope.SAVED_RUNS else _outside_the_store(flags, folder, usable, unreadable)
    workspace = home.selected_workspace()
    plan_workspaces = [plan.workspace for plan in sorted(plans, key=lambda plan: plan.saved_at or 0) if plan.workspace]
    # A plan that --plan names decides the workspace. A plan that was only found in the folder does so only if the
    # selected workspace can have no state there, as in a folder of pipeline artifacts.
    if (
        plan_workspaces
        and workspace not in plan_workspaces
        and (flags.names_a_run or not home.may_have_a_state(workspace))
    ):
        workspace = plan_workspaces[-1]
    store = Store(home.unit, workspace, opener)
    terragrunt = home.uses_terragrunt or any(run.via_terragrunt for run in _all_runs(logs))
    signs: list[Plan | Run] = [
        *(saved.apply(opener).plan for saved in store.runs()[-1:] if not flags.engine),
        *plans,
        *_all_runs(logs),
    ]
    engine = _engine(flags.engine, signs, home)
    return Runs(plans, logs, flags.names_a_run, unreadable, workspace, store, engine, terragrunt)


def chain_to(
    states: States,
    runs: Runs,
    records: StateRecords,
    unit: str | None,
    home: Path,
    is_live: bool,
    next_plan: Plan | None,
) -> Chain:
    """Put the saved runs and the files that were read in one order, and drop what did not lead to this state."""
    state = states.current
    loose = _tied_to_the_state(runs, unit, state)
    saved, undone = _saved_runs(records, state, runs, is_live, bool(loose.sequences))
    left_out = [*runs.unreadable, *loose.left_out]
    checkpoint = records.checkpoint(state)
    if left_out and not (loose.sequences or saved or checkpoint or (state and state.note)):
        raise left_out[0]
    seen_finished_names = set(checkpoint.runs if checkpoint else ())
    recovery = _unlogged_recovery(home, state, seen_finished_names)
    applies = in_order([saved, *loose.sequences, recovery if saved or loose.sequences else []])
    applies = list(map(with_saved_changes, with_hindsight(applies)))
    if states.recovered:
        applies = [Apply(plan, run and replace(run, state_recovered=True)) for plan, run in applies]
    named = {apply.plan for apply in (*saved, *(loose.sequences[0] if runs.are_named else ()))}
    note, is_a_copy = note_of(
        state, [apply for apply in applies if not (seen_finished_names and seen_finished_names & apply.names())]
    )
    applies = [with_noted_run(apply, note) for apply in applies] if note else applies
    never_applied = _never_applied(applies, named, state, next_plan) if state else []
    applies = [apply for apply in applies if apply.plan not in never_applied]
    if state:
        check_state(state, applies, is_live)
    seen_finished = frozenset(apply for apply in applies if seen_finished_names and seen_finished_names & apply.names())
    remarks = [*undone, *(Remark(RemarkKind.LEFT_OUT_FILE, str(error)) for error in left_out)]
    remarks += [Remark(RemarkKind.NEVER_APPLIED, plan.source) for plan in never_applied]
    return Chain(applies, checkpoint, seen_finished, remarks, note, is_a_copy)


def stale_recovery_plan(home: Path, state: State) -> Plan | None:
    """The folder's recovery.tfplan, if it was made from this state and the state has been written since."""
    with suppress(TfmendError):
        plan = saved_plan(home / RECOVERY_PLAN, None).plan if (home / RECOVERY_PLAN).is_file() else None
        if plan and plan.lineage == state.lineage and (plan.serial or 0) < (state.serial or 0):
            return plan
    return None


def _outside_the_store(
    flags: Selection, folder: Folder, opener: Engine | None, unreadable: list[TfmendError]
) -> tuple[list[Plan], list[Log]]:
    """The plans and logs that the flags name, or else those in the folder, whose errors are added to `unreadable`."""
    if not flags.names_a_run:
        return folder.plans(opener, unreadable), folder.logs()
    plans = [saved_plan(flags.plan, opener).plan] if flags.plan else []
    return plans, [log_file(name, read_bytes(name)) for name in flags.logs or ()]


def _engine(given: str | None, signs: Sequence[Plan | Run], home: Folder) -> EngineVersion:
    engine = EngineVersion(next((name for name in (TOFU, TERRAFORM) if name in Path(given or "").name), ""))
    for sign in signs:
        engine = engine.filled_from(sign.engine)
    return engine.filled_from(EngineVersion(engine_from_files(home.path)))


def _all_runs(logs: Sequence[Log]) -> list[Run]:
    return [run for log in logs for runs in log.units.values() for run in runs]


def _saved_runs(
    records: StateRecords, state: State | None, runs: Runs, is_live: bool, has_other_evidence: bool
) -> tuple[list[Apply], list[Remark]]:
    """The store's applies that led to this state, and a remark if the state was restored from before some of them."""
    applies = [records.apply(run, runs.store.opener) for run in records.runs()]
    if state is None or state.serial is None:
        return applies, []
    applies = [apply for apply in applies if apply.plan.lineage in ("", state.lineage)]
    earlier = [apply for apply in applies if not is_from_later(apply, state)]
    # A copy of the state may be older than the saved runs. If other files go with the copy, the later runs are left
    # out. Otherwise they stay, so that `check_state` reports the mismatch.
    if not is_live:
        return earlier if has_other_evidence else applies, []
    own_writes = records.record().own_writes
    may_be_restored = own_writes is None or own_writes.lineage != state.lineage or own_writes.last > state.serial
    undone = [apply for apply in earlier if may_be_restored and is_undone(apply, state)]
    # The workspace may have been renamed.
    saved = [
        Apply(replace(apply.plan, workspace=runs.workspace), None if apply in undone else apply.run)
        for apply in earlier
    ]
    return saved, [Remark(RemarkKind.UNDONE)] if undone or earlier != applies else []


def _tied_to_the_state(runs: Runs, unit: str | None, state: State | None) -> PairedFiles:
    """Pair the plans with the logs of their applies. Files that were only found in the folder must fit the state."""
    if not runs.are_named:
        return pair_found_files(runs.plans, runs.logs, unit, state)
    plan = runs.plans[0] if runs.plans else None
    joined = join_runs([run for log in runs.logs for run in runs_of(log, unit, plan, state)])
    return PairedFiles([applies_of(plan, joined, state)], [])


def _unlogged_recovery(home: Path, state: State | None, seen_finished_names: set[str]) -> list[Apply]:
    """A stale recovery.tfplan, as an apply with no log. Somebody may have applied it by hand."""
    plan = stale_recovery_plan(home, state) if state else None
    return [Apply(plan, None)] if plan and not seen_finished_names & Apply(plan, None).names() else []


def _never_applied(applies: Sequence[Apply], named: set[Plan], state: State, next_plan: Plan | None) -> list[Plan]:
    """The plans with no log that a later plan shows were never applied.

    A plan in `named`, which the user named or tfmend began to apply, is never among them.
    """
    fresh = [Apply(next_plan, None)] if next_plan else []
    return [
        plan
        for number, (plan, run) in enumerate(applies)
        if run is None and plan not in named and was_never_applied(plan, [*applies[number + 1 :], *fresh], state)
    ]
