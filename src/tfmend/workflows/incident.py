"""An incident: its evidence, its findings, and the place where a recovery runs."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tfmend.address import Address
from tfmend.engine.commands import Engine
from tfmend.errors import TfmendError, UsageError
from tfmend.evidence.config.modules import Config
from tfmend.evidence.engines import TERRAFORM, TOFU
from tfmend.evidence.log.model import Ending, Run
from tfmend.evidence.plan.model import Coverage, Plan
from tfmend.evidence.remarks import NoteKind, Remark
from tfmend.evidence.state import State
from tfmend.lazy import module
from tfmend.recovery.choices import Choices, names_given
from tfmend.recovery.place import Place
from tfmend.recovery.planner import recover
from tfmend.report.model import Report
from tfmend.report.progress import Stage, Watcher, unwatched
from tfmend.report.remarks import sentences
from tfmend.sources.accepted import with_accepted
from tfmend.sources.backend import tofu_may_have_initialised
from tfmend.sources.chain import chain_to
from tfmend.sources.config import folder_config, has_config
from tfmend.sources.folder import Folder
from tfmend.sources.history.backends import may_have_history
from tfmend.sources.inputs import InputsSince
from tfmend.sources.runs import Runs, Scope, gather
from tfmend.sources.saved_plan import saved_plan
from tfmend.sources.secrets import given_values, local_secrets
from tfmend.sources.selection import NOW, Selection
from tfmend.sources.states import (
    PULLED,
    NotPulledError,
    States,
    backup_of,
    found_state,
    live_state,
    state_file,
    with_errored_state,
)
from tfmend.sources.store import Ledger, Store
from tfmend.sources.succession import ledger_for, open_elsewhere
from tfmend.sources.terragrunt import working_folder
from tfmend.timeline.build import Timeline
from tfmend.timeline.matching import check_next_plan
from tfmend.timeline.noted import with_noted_writes
from tfmend.timeline.records import FORGIVING, Attempt, Evidence
from tfmend.verdicts.analyze import analyze
from tfmend.verdicts.findings import Findings
from tfmend.workflows.place import (
    engine_in,
    evidence_flags,
    opener,
    own_command,
    program,
    root_module,
    with_variables_of,
)

if TYPE_CHECKING:
    from tfmend.workflows import past
else:
    past = module("tfmend.workflows.past")


class NoEvidenceError(TfmendError):
    pass


@dataclass(frozen=True)
class Incident:
    selection: Selection
    evidence: Evidence
    findings: Findings
    place: Place
    store: Store
    sources: dict[str, list[str]]
    inputs: InputsSince

    @property
    def engine(self) -> Engine:
        return engine_in(Path(self.place.folder), self.place.program, self.place.env, self.selection)

    @cached_property
    def timeline(self) -> Timeline:
        """For an incident that has a state, as every one has that is acted on."""
        assert self.evidence.state
        return Timeline(self.evidence, self.evidence.state)

    def report(self, choices: Choices | None = None) -> Report:
        recovery = recover(self.findings, self.evidence, self.place, choices or Choices())
        return Report(self.findings, recovery, self.sources, self.evidence.engine)

    def with_next_plan(self, plan: Plan | None) -> "Incident":
        return self._given(replace(self.evidence, next_plan=plan)) if plan else self

    def with_lock_answer(self, run: Run) -> "Incident":
        return self._given(replace(self.evidence, lock_answer=run))

    def forgiving(self, addresses: Collection[Address]) -> "Incident":
        """The incident as it will be once those are forgiven."""
        receipts = dict.fromkeys(addresses, FORGIVING)
        return (
            self._given(replace(self.evidence, receipts={**self.evidence.receipts, **receipts})) if receipts else self
        )

    def _given(self, evidence: Evidence) -> "Incident":
        return replace(self, evidence=evidence, findings=analyze(evidence, self.findings.audit))


def load(
    flags: Selection,
    scope: Scope = Scope.USUAL,
    new_plan: Plan | None = None,
    at: Watcher = unwatched,
    needs_a_run: bool = True,
    next_plan: Plan | None = None,
    pulled: State | None = None,
) -> Incident:
    """Read and analyse the evidence. A `new_plan` under verification only lends its state, if there is no other.

    `next_plan` is the plan that `--next-plan now` has made, and `pulled` is the live state, if it was just read.
    """
    if flags.next_plan == NOW:
        raise UsageError("Only analyze and ci take `--next-plan now`. For a file of that name, write ./now.")
    if flags.since and not flags.history:
        raise UsageError("--since bounds the search of --history, so it needs that too.")
    not_evidence = [name for name in (flags.next_plan, flags.state, new_plan and new_plan.source) if name]
    folder = Folder(flags.folder or Path(), not_evidence)
    home = Folder(root_module(flags), not_evidence)
    runs = gather(flags, folder, home, scope, opener(flags))
    at(Stage.STATE)
    state, notes = (pulled, []) if pulled else _state(flags, scope, folder, home, runs)
    source = past.history_source(flags.history, home, runs.workspace) if flags.history else None
    if source and state is None:
        state, notes = past.newest_state(source), []
    near = [*([Path(flags.state).parent] if flags.state else []), folder.path, home.path]
    states = with_errored_state(state or (new_plan.prior() if new_plan else None), near, runs.state_write_failed)
    ledger = ledger_for(runs.store, states.true)
    next_plan = saved_plan(flags.next_plan, opener(flags)).plan if flags.next_plan else next_plan
    evidence = _evidence(flags, runs, states, ledger, home, next_plan, at)
    inputs = InputsSince(working_folder(home.path), ledger.inputs())
    evidence = replace(evidence, notes=(*evidence.notes, *notes), are_files_unchanged=inputs.are_files_unchanged)
    audit = past.audited(evidence, source, flags, home.path, at) if source else None
    at(Stage.ANALYSIS)
    findings = analyze(evidence, audit)
    if not source and _is_worth_consulting(evidence, findings, flags, home.path):
        audit = past.consulted(evidence, flags, home.path, runs.workspace)
        findings = analyze(evidence, audit) if audit else findings
    # The local backup alone is too little to go by, while the run's own files may lie elsewhere.
    shows_a_loss = any(audit or not each.is_inferred for each in findings.owed)
    has_a_note = evidence.state and evidence.state.note
    has_a_past = evidence.attempts or evidence.cleared or evidence.checkpoint or has_a_note or source or shows_a_loss
    if needs_a_run and not (has_a_past or flags.names_a_run):
        step = "Name the saved plan with --plan and the apply's output with --log, or run `tfmend audit`."
        others = sentences(each for each in evidence.notes if each.kind is NoteKind.OTHER_STATE)
        raise NoEvidenceError(str(folder.path), "no saved plan or apply log is there", " ".join((step, *others)))
    sources = _sources(evidence, runs, ledger) | {"history": [audit.source] if audit else []}
    place = _place(flags, evidence, runs, home.path)
    return _with_last_failure(Incident(flags, evidence, findings, place, runs.store, sources, inputs), ledger)


def load_live(flags: Selection, choices: Choices) -> Incident:
    """The incident to act on, with the plan's variables. A copy of a state or of a next plan may be old."""
    for flag, given in (("--state", flags.state), ("--next-plan", flags.next_plan)):
        if given:
            raise UsageError(f"This command always goes by the live state and its own plan, so it takes no {flag}.")
    return load(with_variables_of(flags, choices.plan_arguments), Scope.LIVE)


def _is_worth_consulting(evidence: Evidence, findings: Findings, flags: Selection, home: Path) -> bool:
    """Whether the backend's history could say more: before the first checkpoint, or about what has come since."""
    config, state = evidence.newest_config, evidence.state
    if flags.state or not (flags.patience.is_allowed and state and state.serial and config and config.with_triggers):
        return False
    carried = {each.dependent for each in evidence.checkpoint_findings}
    is_open = any(each.dependent not in carried for each in findings.gaps.findings)
    return (is_open or evidence.checkpoint is None) and may_have_history(working_folder(home))


def _place(flags: Selection, evidence: Evidence, runs: Runs, home: Path) -> Place:
    recorded = evidence.last_plan.workspace if evidence.last_plan else None
    return Place(
        folder=home,
        absolute=home.resolve(),
        program=program(flags.engine, evidence.engine, runs.via_terragrunt),
        workspace=recorded or (None if runs.workspace == "default" else runs.workspace),
        tfmend=own_command(),
        evidence_flags=evidence_flags(flags, home),
        runs_remotely=Folder(home).may_run_remotely and not any(plan.backend for plan, _ in evidence.attempts),
        unprinted=tuple(names_given(flags.variables or ())),
    )


def _with_last_failure(incident: Incident, ledger: Ledger) -> Incident:
    """The incident with the causes that were kept of a failed run that left nothing owed."""
    evidence = incident.evidence
    if evidence.attempts and not evidence.is_settled:
        return incident
    if not (kept := ledger.failures()):  # so the run that settled it went well
        failures = tuple(each._replace(superseded=True) for each in incident.findings.failures)
        return replace(incident, findings=replace(incident.findings, failures=failures))
    failures = tuple(each._replace(superseded=not evidence.cleared) for each in kept)
    sources = incident.sources | {"log": [*incident.sources["log"], *map(str, ledger.last_failure.logs)]}
    return replace(incident, findings=replace(incident.findings, failures=failures), sources=sources)


def _state(
    flags: Selection, scope: Scope, folder: Folder, home: Folder, runs: Runs
) -> tuple[State | None, list[Remark]]:
    """The state, or a note on why it could not be pulled."""
    if flags.state:
        return state_file(flags.state), []
    env = {} if runs.workspace == home.selected_workspace() else {"TF_WORKSPACE": runs.workspace}
    name = program(flags.engine, runs.engine, runs.via_terragrunt)

    def read_with(name: str) -> State | None:
        engine = engine_in(home.path, name, env, flags)
        if scope is not Scope.USUAL:
            return live_state(home, runs.workspace, engine)
        state = found_state(folder, runs.workspace, engine)
        return state or (found_state(home, runs.workspace, engine) if home.path != folder.path else None)

    try:
        return read_with(name), []
    except NotPulledError as error:
        # With both engines installed, and no run or lock file to name one, the one that works there is it.
        is_a_guess = name == TERRAFORM and not (flags.engine or runs.engine.name)
        with suppress(TfmendError):
            if is_a_guess and tofu_may_have_initialised(home.path) and (state := read_with(TOFU)):
                return replace(state, engine=replace(state.engine, name=TOFU)), []
        if scope is not Scope.USUAL:
            raise
        return None, [Remark(NoteKind.STATE_NOT_PULLED, error.in_full)]


def _evidence(
    flags: Selection, runs: Runs, states: States, ledger: Ledger, home: Folder, next_plan: Plan | None, at: Watcher
) -> Evidence:
    state = states.true
    is_live = state is not None and state.source in (PULLED, str(home.local_state(runs.workspace)))
    chain = chain_to(states, runs, ledger, flags.unit, home.path, is_live, next_plan)
    if next_plan:
        check_next_plan(next_plan, state)
    engine = runs.engine.filled_from(state.engine) if state else runs.engine
    at(Stage.CONFIG)
    config, config_now = _configs(chain.attempts, flags.config, working_folder(home.path), engine.name)
    has_failed = any(run and run.ending is not Ending.COMPLETE for _, run in chain.attempts)
    record, root = ledger.record(), flags.config or home.path
    variables = (*(flags.variables or ()), *flags.plan_variables)
    own_writes = record.own_writes
    if state and chain.note and not chain.note_is_a_copy:
        own_writes = with_noted_writes(own_writes, chain.note, state.lineage)
    return Evidence(
        attempts=tuple(chain.attempts),
        state=state,
        stale_backend=states.stale_backend,
        config=config,
        config_now=config_now,
        backup=backup_of(state),
        checkpoint=chain.checkpoint,
        settled=chain.settled,
        found_logs=frozenset(() if runs.are_named else (log.name for log in runs.logs)),
        old_logs=runs.old_logs(),
        named_plan=runs.plans[0].digest if flags.plan else "",
        note=chain.note,
        note_is_a_copy=chain.note_is_a_copy,
        next_plan=next_plan,
        receipts=with_accepted(ledger.receipts(), home.path, state),
        action_receipts=ledger.action_receipts(),
        rewinds=ledger.rewinds(),
        engine=engine,
        notes=(*chain.notes, *open_elsewhere(runs.store, ledger)),
        local_secrets=local_secrets(root, config, variables) if has_failed else (),
        given_values=given_values(root, variables) if has_failed else (),
        receipt_key=record.key,
        own_writes=own_writes,
        writes_from_here=record.own_writes,
        cleared=state is not None and record.cleared_at == (state.lineage, state.serial),
    )


def _configs(
    attempts: Sequence[Attempt], given: Path | None, home: Path, engine: str
) -> tuple[Config | None, Config | None]:
    """The newest run's, and the folder's. An older plan's copy serves only when there is no other."""
    own = attempts[-1].plan.config if attempts else None
    try:
        now = folder_config(given or home, engine) if given or has_config(home) else None
    except TfmendError:
        if own is None:
            raise
        now = None
    return own or now or next((plan.config for plan, _ in reversed(attempts) if plan.config), None), now


def _sources(evidence: Evidence, runs: Runs, ledger: Ledger) -> dict[str, list[str]]:
    found = {
        "plan": [plan.source for plan, _ in evidence.attempts if plan.coverage is not Coverage.INFERRED],
        "state": [each.source for each in (evidence.state, evidence.stale_backend) if each],
        "log": [
            *(log.name for log in runs.logs if runs.are_named),
            *(plan.source for plan, _ in evidence.attempts if not plan.lists_no_ops),  # printed in a log
            *(run.source for run in evidence.runs),
        ],
        "config": [evidence.config.source] if evidence.config else [],
        "next_plan": [evidence.next_plan.source] if evidence.next_plan else [],
        "receipts": [str(ledger.path)] if evidence.receipt_key or evidence.cleared or ledger.receipts() else [],
    }
    return {role: list(dict.fromkeys(names)) for role, names in found.items()}
