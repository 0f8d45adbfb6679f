"""From flags and a folder to the evidence, its findings, and the place where a recovery runs."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from pathlib import Path

from tfmend.analysis.analyze import analyze
from tfmend.analysis.findings import Findings
from tfmend.cli.options import EvidenceFlags
from tfmend.cli.progress import progress
from tfmend.cli.states import found_state, live_state, state_file, with_errored_state
from tfmend.engine import Engine
from tfmend.errors import TfmendError
from tfmend.evidence.belonging import check_next_plan, check_state
from tfmend.evidence.bundle import Attempt, Evidence
from tfmend.evidence.config.sources import folder_config, has_config
from tfmend.evidence.discovery import RECOVERY_PLAN, Folder, Log
from tfmend.evidence.engines import TERRAFORM, TERRAGRUNT, TOFU, EngineVersion
from tfmend.evidence.files import label, read_bytes
from tfmend.evidence.log.builder import join_runs
from tfmend.evidence.log.reader import read_log
from tfmend.evidence.plan.model import Coverage, Plan
from tfmend.evidence.plan.reader import read_plan
from tfmend.evidence.state import State
from tfmend.evidence.timeline import attempts_of
from tfmend.evidence.units import runs_of
from tfmend.recovery.choices import Choices
from tfmend.recovery.model import Place
from tfmend.recovery.steps import recover
from tfmend.report.model import Report
from tfmend.store import Store


class Scope(Enum):
    USUAL = "the flags, or with none, whatever the folder holds"
    KEPT = "only the runs that tfmend kept, against the live state"
    AFTER_RECOVERY = "the usual evidence and the kept runs, against the live state"


class NoEvidenceError(TfmendError):
    pass


@dataclass(frozen=True)
class Incident:
    evidence: Evidence
    place: Place
    store: Store
    sources: dict[str, list[str]]

    @cached_property
    def findings(self) -> Findings:
        with progress("analysing"):
            return analyze(self.evidence)

    @property
    def engine(self) -> Engine:
        return Engine(self.place.program, self.place.folder, self.place.env)

    def report(self, choices: Choices | None = None) -> Report:
        recovery = recover(self.findings, self.evidence, self.place, choices or Choices())
        return Report(self.findings, recovery, self.sources, self.evidence.engine)


def plan_file(name: str) -> Plan:
    plan = read_plan(label(name), read_bytes(name))
    return replace(plan, saved_at=_saved_at(name))


def load(flags: EvidenceFlags, scope: Scope = Scope.USUAL, new_plan: Plan | None = None) -> Incident:
    """`new_plan` is one that is being verified: never evidence, but its prior state serves when there is no other."""
    with progress("reading the evidence") as stage:
        return _Loader(flags, scope, new_plan, stage).incident()


class _Loader:
    def __init__(self, flags: EvidenceFlags, scope: Scope, new_plan: Plan | None, stage: Callable[[str], None]) -> None:
        self.flags, self.scope, self.new_plan, self.stage = flags, scope, new_plan, stage
        not_evidence = [name for name in (flags.next_plan, flags.state, new_plan and new_plan.source) if name]
        self.folder = Folder(flags.folder or Path(), not_evidence)
        self.home = (
            flags.config
            if flags.config and not flags.folder and flags.config.is_dir() and not has_config(Path())
            else self.folder.path
        )
        self.named = bool(flags.plan or flags.logs)
        self.notes: list[str] = []

    def incident(self) -> Incident:
        flags = self.flags
        plan = plan_file(flags.plan) if flags.plan else None
        self.stage("reading the log")
        logs = [Log(label(name), read_log(label(name), read_bytes(name))) for name in flags.logs or ()]
        workspace = (plan and plan.workspace) or self.folder.selected_workspace()
        store = Store(self.home, workspace)
        kept = [run.attempt() for run in store.runs()] if not self.named or self.scope is not Scope.USUAL else []
        if not self.named and self.scope is not Scope.KEPT:
            plan, logs = self._discover(kept)
            if plan and plan.workspace and not kept:
                workspace, store = plan.workspace, Store(self.home, plan.workspace)
        signs = [each.engine for each in (*(attempt.plan for attempt in reversed(kept)), plan) if each]
        runs = [run for log in logs for each in log.units.values() for run in each]
        signs += [run.engine for run in runs]
        terragrunt = Folder(self.home).uses_terragrunt or any(run.via_terragrunt for run in runs)
        self.stage("reading the state")
        state = self._state(workspace, self._program(self._engine(signs), terragrunt))
        engine = self._engine([*signs, *([state.engine] if state else [])])
        evidence = self._evidence(plan, logs, kept, state, engine, store)
        if not evidence.attempts and not evidence.cleared and not self.named:
            step = "Name the saved plan with --plan, and the apply's output with --log."
            raise NoEvidenceError(str(self.folder.path), "no saved plan or apply log is there", step)
        known_workspace = evidence.last_plan.workspace if evidence.last_plan else None
        place = Place(
            self.home,
            self._program(engine, terragrunt),
            known_workspace or (None if workspace == "default" else workspace),
            _own_command(),
            self._flags_from_home(),
        )
        return Incident(evidence, place, store, _sources(evidence, logs, store))

    def _discover(self, kept: Sequence[Attempt]) -> tuple[Plan | None, list[Log]]:
        try:
            plan = self.folder.plan()
            plan = plan and replace(plan, saved_at=_saved_at(plan.source))
            logs = self.folder.logs(plan)
        except TfmendError as error:
            if not kept:
                raise
            self.notes.append(f"Only tfmend's own runs were used. {error}.")
            return None, []
        if kept:
            # Loose files add an older failure. Anything else is a copy of a kept run, or was never applied.
            first = kept[0].plan
            older = plan and logs and plan.lineage == first.lineage and (plan.serial or 0) < (first.serial or 0)
            return (plan, logs) if older else (None, [])
        return plan, logs

    def _engine(self, signs: Sequence[EngineVersion]) -> EngineVersion:
        given = Path(self.flags.engine or "").name
        engine = EngineVersion(next((name for name in (TOFU, TERRAFORM) if name in given), ""))
        for sign in signs:
            engine = engine.filled_from(sign)
        return engine.filled_from(EngineVersion(Folder(self.home).engine()))

    def _program(self, engine: EngineVersion, terragrunt: bool) -> str:
        if given := self.flags.engine:
            return str(Path(given).absolute()) if Path(given).name != given else given
        only_tofu = not shutil.which(TERRAFORM) and shutil.which(TOFU)
        return TERRAGRUNT if terragrunt else engine.name or (TOFU if only_tofu else TERRAFORM)

    def _state(self, workspace: str, program: str) -> State | None:
        engine = Engine(
            program, self.home, {"TF_WORKSPACE": workspace} if workspace != self.folder.selected_workspace() else {}
        )
        if self.flags.state:
            return state_file(self.flags.state)
        if self.scope is not Scope.USUAL:
            return live_state(Folder(self.home), workspace, engine)
        try:
            state = found_state(self.folder, workspace, engine)
            if state is None and self.home != self.folder.path:
                state = found_state(Folder(self.home), workspace, engine)
        except TfmendError as error:
            if not error.source.endswith(("state pull", program)):
                raise
            self.notes.append(f"The state could not be pulled. {error}. {error.next_step}")
            state = None
        return state or (self.new_plan.prior() if self.new_plan else None)

    def _evidence(
        self,
        plan: Plan | None,
        logs: list[Log],
        kept: list[Attempt],
        state: State | None,
        engine: EngineVersion,
        store: Store,
    ) -> Evidence:
        flags = self.flags
        runs = join_runs([run for log in logs for run in runs_of(log, flags.unit, plan, state)])
        last_run = kept[-1].run if kept else runs[-1] if runs else None
        beside_state = [Path(flags.state).parent] if flags.state else []
        states = with_errored_state(
            state, [*beside_state, self.folder.path, self.home], bool(last_run and last_run.state_write_failed)
        )
        state = states.true
        attempts = [
            Attempt(each if each.saved_at else replace(each, saved_at=_saved_at(each.source)), run)
            for each, run in attempts_of(plan, runs, state)
        ] + kept
        if states.recovered:
            attempts = [Attempt(each, run and replace(run, state_recovered=True)) for each, run in attempts]
        if state:
            check_state(state, attempts)
            attempts += self._unlogged_recovery(attempts, state)
        next_plan = plan_file(flags.next_plan) if flags.next_plan else None
        if next_plan:
            check_next_plan(next_plan, state)
        self.stage("reading the configuration")
        config = next((each.config for each, _ in reversed(attempts) if each.config), None)
        if config is None and (flags.config or has_config(self.home)):
            config = folder_config(flags.config or self.home, engine.name)
        return Evidence(
            tuple(attempts),
            state,
            states.stale_backend,
            config,
            next_plan,
            store.receipts(),
            engine,
            tuple(self.notes),
            store.is_cleared_at(state),
        )

    def _unlogged_recovery(self, attempts: Sequence[Attempt], state: State) -> list[Attempt]:
        """A recovery plan that the state has overtaken may have been applied, and so must cast doubt."""
        path = self.home / RECOVERY_PLAN
        if not attempts or not path.is_file():
            return []
        with suppress(TfmendError):
            plan, last = plan_file(str(path)), attempts[-1].plan
            overtaken = plan.lineage == state.lineage and (plan.serial or 0) < (state.serial or 0)
            newer = (
                (plan.saved_at or 0) >= (attempts[0].plan.saved_at or 0)
                if last.serial is None
                else (plan.serial or 0) >= last.serial
            )
            if (
                overtaken
                and newer
                and all(
                    plan.outline() != each.outline() or (each.serial or plan.serial) != plan.serial
                    for each, _ in attempts
                )
            ):
                return [Attempt(plan, None)]
        return []

    def _flags_from_home(self) -> tuple[str, ...]:
        flags = self.flags
        files = [
            ("--plan", flags.plan),
            ("--state", flags.state),
            *(("--log", each) for each in flags.logs or ()),
            ("--config", flags.config),
        ]
        # A pipe cannot be read twice. Without its state, verify uses the live one.
        words = [
            word
            for flag, name in files
            if name and _saved_at(str(name))
            for word in (flag, os.path.relpath(name, self.home))
        ]
        if not self.named and self.home != self.folder.path:
            words.insert(0, os.path.relpath(self.folder.path, self.home))
        return (
            *words,
            *(("--unit", flags.unit) if flags.unit else ()),
            *(("--engine", self._program(EngineVersion(), False)) if flags.engine else ()),
        )


def _saved_at(name: str) -> float | None:
    path = Path(name)
    return path.stat().st_mtime if path.is_dir() or (path.is_file() and not name.startswith("/dev/")) else None


def _own_command() -> tuple[str, ...]:
    if shutil.which("tfmend"):
        return ("tfmend",)
    started_as = Path(sys.argv[0])
    return (str(started_as.absolute()),) if started_as.stem == "tfmend" else (sys.executable, "-m", "tfmend")


def _sources(evidence: Evidence, logs: Sequence[Log], store: Store) -> dict[str, list[str]]:
    found = {
        "plan": [plan.source for plan, _ in evidence.attempts if plan.coverage is not Coverage.INFERRED],
        "state": [each.source for each in (evidence.state, evidence.stale_backend) if each],
        "log": [*(log.name for log in logs), *(run.source for run in evidence.runs)],
        "config": [evidence.config.source] if evidence.config else [],
        "next_plan": [evidence.next_plan.source] if evidence.next_plan else [],
        "receipts": [str(store.path)] if evidence.receipts or evidence.cleared else [],
    }
    return {role: list(dict.fromkeys(names)) for role, names in found.items()}
