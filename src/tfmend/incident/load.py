"""The main job: from a failed apply's files to what was lost, and the steps that finish it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tfmend.core.analysis import analyze, trigger_graph
from tfmend.core.findings import Findings
from tfmend.core.graph import TriggerGraph
from tfmend.errors import TfmendError, UsageError
from tfmend.history.backends.choose import may_have_history
from tfmend.incident.command_line import (
    engine_in,
    evidence_flags,
    own_command,
    program,
    with_variables_of,
)
from tfmend.incident.gather import (
    Files,
    FoundState,
    names_of_the_files,
    read_plans_and_logs,
    read_the_state,
    tie_together,
)
from tfmend.incident.runs import Runs, Scope
from tfmend.lazy import module
from tfmend.read.address import Address
from tfmend.read.log.run import Run
from tfmend.read.plan.plan import Plan
from tfmend.read.remarks import RemarkKind
from tfmend.read.state import State
from tfmend.recover.planning.choices import Choices, names_given
from tfmend.recover.planning.operations import RunContext
from tfmend.recover.planning.planner import work_out_recovery
from tfmend.report.remarks import sentences
from tfmend.report.report import Report
from tfmend.report.spinner import Stage, Watcher, unwatched
from tfmend.runs.evidence import ACCEPTING, Evidence
from tfmend.runs.timeline import Timeline
from tfmend.system.engine import Engine
from tfmend.system.root.folder import Folder
from tfmend.system.root.inputs import InputsSince
from tfmend.system.root.selection import Selection
from tfmend.system.root.terragrunt import working_folder
from tfmend.system.store import StateRecords, Store
from tfmend.text import some_of

if TYPE_CHECKING:
    from tfmend.incident import state_history
else:
    state_history = module("tfmend.incident.state_history")


def load(
    flags: Selection,
    scope: Scope = Scope.USUAL,
    new_plan: Plan | None = None,
    at: Watcher = unwatched,
    needs_a_run: bool = True,
    next_plan: Plan | None = None,
    pulled: State | None = None,
) -> "Incident":
    """Read the plan, the log and the state, build the graph, and judge. `Incident.report` then gives the steps.

    - `new_plan` is a plan that is being verified. It is not evidence, but its prior state serves if there is no other.
    - `at` is told of each stage, for the spinner.
    - `needs_a_run` makes it an error if there is nothing to report on.
    - `next_plan` is the plan that `--next-plan now` has made.
    - `pulled` is the live state, if the caller has just read it.
    """
    files = read_plans_and_logs(flags, scope, new_plan)
    at(Stage.STATE)
    state = read_the_state(files, pulled, new_plan)
    inputs = InputsSince(working_folder(files.root.path), state.records.inputs())
    evidence = tie_together(files, state, inputs, next_plan, at)
    graph = trigger_graph(evidence)
    findings = _judge(evidence, graph, files, state, at)
    if needs_a_run and not (flags.names_a_run or state.history):
        _require_a_run(evidence, findings, files)
    sources = names_of_the_files(evidence, files.runs, state.records)
    sources["history"] = [findings.audit.source] if findings.audit else []
    place = _run_context(flags, evidence, files.runs, files.root.path)
    return _with_last_failure(
        Incident(flags, evidence, findings, place, files.runs.store, sources, inputs), state.records
    )


@dataclass(frozen=True)
class Incident:
    """All that tfmend knows about one root module: what it read (`evidence`) and what it concluded (`findings`)."""

    selection: Selection
    evidence: Evidence
    findings: Findings
    place: RunContext
    store: Store
    sources: dict[str, list[str]]
    """The files that were read, by their role."""
    inputs: InputsSince
    """Tells whether the variables and files that a plan used have changed since."""

    def report(self, choices: Choices | None = None) -> Report:
        """The findings, with the steps that finish the approved plan."""
        recovery = work_out_recovery(self.findings, self.evidence, self.place, choices or Choices())
        return Report(self.findings, recovery, self.sources, self.evidence.engine)

    @property
    def engine(self) -> Engine:
        return engine_in(Path(self.place.folder), self.place.program, self.place.env, self.selection)

    @cached_property
    def timeline(self) -> Timeline:
        """Only for an incident that has a state. Every incident that a command acts on has one."""
        assert self.evidence.state
        return Timeline(self.evidence, self.evidence.state)

    def with_next_plan(self, plan: Plan | None) -> "Incident":
        """The incident, judged again with what a new plan shows."""
        return self._judged_again(replace(self.evidence, next_plan=plan)) if plan else self

    def with_lock_answer(self, run: Run) -> "Incident":
        """The incident, judged again with what the engine said when it was asked for the state's lock."""
        return self._judged_again(replace(self.evidence, lock_answer=run))

    def accepting(self, addresses: Collection[Address]) -> "Incident":
        """The incident as it will be once these addresses are accepted. Nothing is written."""
        recorded_work = dict.fromkeys(addresses, ACCEPTING)
        return (
            self._judged_again(replace(self.evidence, recorded_work={**self.evidence.recorded_work, **recorded_work}))
            if recorded_work
            else self
        )

    def _judged_again(self, evidence: Evidence) -> "Incident":
        return replace(
            self, evidence=evidence, findings=analyze(evidence, self.findings.cascade.graph, self.findings.audit)
        )


class NoEvidenceError(TfmendError):
    """The folder has no plan, log, note or saved run to report on."""

    may_hide_a_loss = False
    """Whether the state and its local backup suggest a lost replacement all the same."""


def load_live(flags: Selection, choices: Choices) -> Incident:
    """The incident for a command that acts. It refuses --state and --next-plan, since those files may be old."""
    for flag, given in (("--state", flags.state), ("--next-plan", flags.next_plan)):
        if given:
            raise UsageError(f"This command always goes by the live state and its own plan, so it takes no {flag}.")
    return load(with_variables_of(flags, choices.plan_arguments), Scope.LIVE)


def _judge(evidence: Evidence, graph: TriggerGraph, files: Files, state: FoundState, at: Watcher) -> Findings:
    """The verdicts, using the state's history if the user asked for it or if the backend's could add something."""
    flags, root = files.flags, files.root.path
    audit = state_history.audit_as_asked(evidence, state.history, flags, root, at) if state.history else None
    at(Stage.ANALYSIS)
    findings = analyze(evidence, graph, audit)
    if audit is None and _is_worth_consulting(evidence, findings, flags, root):
        audit = state_history.audit_since_the_checkpoint(evidence, flags, root, files.runs.workspace)
        return analyze(evidence, graph, audit) if audit else findings
    return findings


def _require_a_run(evidence: Evidence, findings: Findings, files: Files) -> None:
    """Refuse to report if there is no evidence of any run.

    A loss that is inferred from terraform.tfstate.backup alone is too little, since the run's files may lie elsewhere.
    """
    shows_a_loss = any(findings.audit or not lost.is_inferred for lost in findings.unfinished_replacements)
    has_a_note = evidence.state and evidence.state.note
    if not (evidence.applies or evidence.cleared or evidence.checkpoint or has_a_note or shows_a_loss):
        step = "Name the saved plan with --plan and the apply's output with --log, or run `tfmend audit`."
        others = sentences(remark for remark in evidence.notes if remark.kind is RemarkKind.OTHER_STATE)
        if suggested := [lost.address for lost in findings.unfinished_replacements if lost.verdict.needs_attention]:
            step = f"The state and its backup suggest that {some_of(suggested)} lost a replacement. {step}"
        error = NoEvidenceError(
            str(files.folder.path), "it holds no saved plan or apply log", " ".join((step, *others))
        )
        error.may_hide_a_loss = bool(suggested)
        raise error


def _is_worth_consulting(evidence: Evidence, findings: Findings, flags: Selection, home: Path) -> bool:
    """Whether the backend's history could add something.

    It could if tfmend has never judged this state before, or if applies that it has no log of have come since.
    """
    config, state = evidence.newest_config, evidence.state
    if flags.state or not (flags.time_limit.is_allowed and state and state.serial and config and config.with_triggers):
        return False
    applies = [(plan.digest, plan.serial, run) for plan, run in evidence.applies]
    if flags.applies_a_fresh_plan and applies == [(evidence.named_plan, state.serial, None)] and not state.note:
        return False  # Reading now would use up the time limit, and only what is read after the apply is recorded.
    carried = {finding.dependent for finding in evidence.checkpoint_findings}
    is_open = any(finding.dependent not in carried for finding in findings.gaps.findings)
    return (is_open or evidence.checkpoint is None) and may_have_history(working_folder(home))


def _run_context(flags: Selection, evidence: Evidence, runs: Runs, home: Path) -> RunContext:
    recorded = evidence.last_plan.workspace if evidence.last_plan else None
    return RunContext(
        folder=home,
        absolute=home.resolve(),
        program=program(flags.engine, evidence.engine, runs.via_terragrunt),
        workspace=recorded or (None if runs.workspace == "default" else runs.workspace),
        tfmend=own_command(),
        evidence_flags=evidence_flags(flags, home),
        runs_remotely=Folder(home).may_run_remotely and not any(plan.backend for plan, _ in evidence.applies),
        unprinted=tuple(names_given(flags.variables or ())),
    )


def _with_last_failure(incident: Incident, records: StateRecords) -> Incident:
    """Once no apply is open, report the failures that the store has from the last failed run, which lost nothing.

    If the store has none, the failures in the evidence are marked as superseded.
    """
    evidence = incident.evidence
    if evidence.applies and not evidence.is_all_done:
        return incident
    if not (stored := records.failures()):  # so the apply that finished the work succeeded
        failures = tuple(failure._replace(superseded=True) for failure in incident.findings.failures)
        return replace(incident, findings=replace(incident.findings, failures=failures))
    failures = tuple(failure._replace(superseded=not evidence.cleared) for failure in stored)
    sources = incident.sources | {"log": [*incident.sources["log"], *map(str, records.last_failure.logs)]}
    return replace(incident, findings=replace(incident.findings, failures=failures), sources=sources)
