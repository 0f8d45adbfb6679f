"""Gathering the evidence of one root module: its plans and logs, its state, and its configuration."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tfmend.errors import TfmendError, UsageError
from tfmend.history.backends.source import Source
from tfmend.incident.command_line import (
    engine_in,
    opener,
    program,
    root_module,
)
from tfmend.incident.runs import Runs, Scope, chain_to, find_runs
from tfmend.lazy import module
from tfmend.read.config.modules import Config
from tfmend.read.engines import TERRAFORM, TOFU
from tfmend.read.log.run import Ending
from tfmend.read.plan.plan import Coverage, Plan
from tfmend.read.remarks import Remark, RemarkKind
from tfmend.read.state import State
from tfmend.report.spinner import Stage, Watcher
from tfmend.runs.evidence import Apply, Evidence, OwnWrites
from tfmend.runs.matching import check_next_plan
from tfmend.runs.note import with_noted_writes
from tfmend.system.root.accepted import with_accepted
from tfmend.system.root.backend import tofu_may_have_initialised
from tfmend.system.root.config import folder_config, has_config
from tfmend.system.root.folder import Folder
from tfmend.system.root.inputs import InputsSince
from tfmend.system.root.saved_plan import saved_plan
from tfmend.system.root.selection import NOW, Selection
from tfmend.system.root.states import (
    PULLED,
    NotPulledError,
    States,
    backup_of,
    default_state,
    live_state,
    state_file,
    with_errored_state,
)
from tfmend.system.root.terragrunt import working_folder
from tfmend.system.root.variables import given_values, local_secrets
from tfmend.system.store import StateRecords, records_for, unfinished_in_other_states

if TYPE_CHECKING:
    from tfmend.incident import state_history
else:
    state_history = module("tfmend.incident.state_history")


class Files(NamedTuple):
    """The plans and logs that were found, and where."""

    flags: Selection
    scope: Scope
    folder: Folder
    """The folder that the user named, which may hold only a pipeline's artifacts."""
    root: Folder
    """The root module."""
    runs: Runs


class FoundState(NamedTuple):
    """The state, with what else is known of it."""

    states: States
    records: StateRecords
    """What the store holds about that state."""
    history: Source | None
    """The state's past versions, if the user asked for them with --history."""
    remarks: list[Remark]


def read_plans_and_logs(flags: Selection, scope: Scope, new_plan: Plan | None) -> Files:
    """Read the plans and logs that the flags name, or else those in the folder, and open the store."""
    if flags.next_plan == NOW:
        raise UsageError("Only analyze and ci take `--next-plan now`. For a file of that name, write ./now.")
    if flags.since and not flags.history:
        raise UsageError("--since bounds the search of --history, so it needs that too.")
    not_evidence = [name for name in (flags.next_plan, flags.state, new_plan and new_plan.source) if name]
    folder, root = Folder(flags.folder or Path(), not_evidence), Folder(root_module(flags), not_evidence)
    return Files(flags, scope, folder, root, find_runs(flags, folder, root, scope, opener(flags)))


def read_the_state(files: Files, pulled: State | None, new_plan: Plan | None) -> FoundState:
    """The state that the flags name, or else the engine's. A newer errored.tfstate takes its place."""
    flags, scope, folder, root, runs = files
    state, remarks = (pulled, []) if pulled else _find_state(flags, scope, folder, root, runs)
    history = state_history.history_source(flags.history, root, runs.workspace) if flags.history else None
    if history and state is None:
        state, remarks = state_history.newest_state(history), []
    near = [*([Path(flags.state).parent] if flags.state else []), folder.path, root.path]
    state = state or (new_plan.prior() if new_plan else None)
    states = with_errored_state(state, near, runs.state_write_failed, runs.store.opener)
    return FoundState(states, records_for(runs.store, states.current), history, remarks)


def tie_together(files: Files, found: FoundState, inputs: InputsSince, next_plan: Plan | None, at: Watcher) -> Evidence:
    """Build the Evidence: the applies that led to the state, the configuration, and all that the store has recorded."""
    flags, home, runs, states, records = files.flags, files.root, files.runs, found.states, found.records
    next_plan = saved_plan(flags.next_plan, opener(flags)).plan if flags.next_plan else next_plan
    state = states.current
    is_live = state is not None and state.source in (PULLED, str(home.local_state(runs.workspace)))
    chain = chain_to(states, runs, records, flags.unit, home.path, is_live, next_plan)
    if next_plan:
        check_next_plan(next_plan, state)
    engine = runs.engine.filled_from(state.engine) if state else runs.engine
    at(Stage.CONFIG)
    config, config_now = _configs(chain.applies, flags.config, working_folder(home.path), engine.name)
    has_failed = any(run and run.ending is not Ending.COMPLETE for _, run in chain.applies)
    record, root = records.record(), flags.config or home.path
    variables = (*(flags.variables or ()), *flags.plan_variables)
    own_writes = record.own_writes
    if state and chain.note and not chain.note_is_a_copy:
        own_writes = with_noted_writes(own_writes, chain.note, state.lineage)
    return Evidence(
        applies=tuple(chain.applies),
        state=state,
        stale_backend=states.stale_backend,
        config=config,
        config_now=config_now,
        backup=backup_of(state),
        checkpoint=chain.checkpoint,
        seen_finished=chain.seen_finished,
        found_logs=frozenset(() if runs.are_named else (log.name for log in runs.logs)),
        old_logs=runs.old_logs(),
        named_plan=runs.plans[0].digest if flags.plan else "",
        note=chain.note,
        note_is_a_copy=chain.note_is_a_copy,
        next_plan=next_plan,
        recorded_work=with_accepted(records.recorded_work(), home.path, state),
        recorded_actions=records.recorded_actions(),
        rewinds=records.rewinds(),
        engine=engine,
        notes=(*chain.remarks, *unfinished_in_other_states(runs.store, records), *found.remarks),
        are_files_unchanged=inputs.are_files_unchanged,
        local_secrets=local_secrets(root, config, variables) if has_failed else (),
        given_values=given_values(root, variables) if has_failed else (),
        was_killed=_is_as_the_kill_left_it(state, flags.killed_at, own_writes),
        digest_key=record.key,
        own_writes=own_writes,
        writes_from_here=record.own_writes,
        cleared=state is not None and record.cleared_at == (state.lineage, state.serial),
    )


def _is_as_the_kill_left_it(state: State | None, killed_at: int | None, own_writes: OwnWrites | None) -> bool:
    if state is None or killed_at is None:
        return False
    return (state.serial or 0) == killed_at or (own_writes is not None and own_writes.cover(killed_at, state))


def names_of_the_files(evidence: Evidence, runs: Runs, records: StateRecords) -> dict[str, list[str]]:
    """The files that were read, by their role, as a report lists them."""
    by_role = {
        "plan": [plan.source for plan, _ in evidence.applies if plan.coverage is not Coverage.INFERRED],
        "state": [state.source for state in (evidence.state, evidence.stale_backend) if state],
        "log": [
            *(log.name for log in runs.logs if runs.are_named),
            *(plan.source for plan, _ in evidence.applies if not plan.lists_no_ops),  # printed in a log
            *(run.source for run in evidence.runs),
        ],
        "config": [evidence.config.source] if evidence.config else [],
        "next_plan": [evidence.next_plan.source] if evidence.next_plan else [],
        "receipts": [str(records.path)] if evidence.digest_key or evidence.cleared or records.recorded_work() else [],
    }
    return {role: list(dict.fromkeys(names)) for role, names in by_role.items()}


def _find_state(
    flags: Selection, scope: Scope, folder: Folder, home: Folder, runs: Runs
) -> tuple[State | None, list[Remark]]:
    """The state, or None and a remark on why it could not be pulled. A command that acts gets the error instead."""
    if flags.state:
        return state_file(flags.state), []
    env = {} if runs.workspace == home.selected_workspace() else {"TF_WORKSPACE": runs.workspace}
    name = program(flags.engine, runs.engine, runs.via_terragrunt)

    def read_with(name: str) -> State | None:
        engine = engine_in(home.path, name, env, flags)
        if scope is not Scope.USUAL:
            return live_state(home, runs.workspace, engine)
        state = default_state(folder, runs.workspace, engine)
        return state or (default_state(home, runs.workspace, engine) if home.path != folder.path else None)

    try:
        return read_with(name), []
    except NotPulledError as error:
        # If no flag, run or lock file names the engine, Terraform was only a guess. So try OpenTofu too.
        is_a_guess = name == TERRAFORM and not (flags.engine or runs.engine.name)
        with suppress(TfmendError):
            if is_a_guess and tofu_may_have_initialised(home.path) and (state := read_with(TOFU)):
                return replace(state, engine=replace(state.engine, name=TOFU)), []
        if scope is not Scope.USUAL:
            raise
        return None, [Remark(RemarkKind.STATE_NOT_PULLED, error.in_full)]


def _configs(
    applies: Sequence[Apply], given: Path | None, home: Path, engine: str
) -> tuple[Config | None, Config | None]:
    """The configuration that the newest apply had, and the one in the folder today.

    If the newest plan holds none, the folder's stands in for it, and failing that an older plan's.
    """
    in_newest_plan = applies[-1].plan.config if applies else None
    try:
        now = folder_config(given or home, engine) if given or has_config(home) else None
    except TfmendError:
        if in_newest_plan is None:
            raise
        now = None
    return in_newest_plan or now or next((plan.config for plan, _ in reversed(applies) if plan.config), None), now
