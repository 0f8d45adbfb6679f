"""Gathering the plans and logs: named by flags, lying in the folder, or kept by tfmend."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

from tfmend.errors import TfmendError
from tfmend.evidence.bundle import Attempt
from tfmend.evidence.engines import TERRAFORM, TOFU, EngineVersion
from tfmend.evidence.formats import RECOVERY_PLAN
from tfmend.evidence.log.builder import join_runs
from tfmend.evidence.log.model import Log, Run
from tfmend.evidence.log.reader import read_log
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.plan.reader import read_plan
from tfmend.evidence.state import State
from tfmend.evidence.timeline import attempts_of
from tfmend.evidence.units import runs_of
from tfmend.sources.config import keep_grammar_cached
from tfmend.sources.files import is_stream, label, read_bytes
from tfmend.sources.folder import Folder
from tfmend.sources.selection import Selection
from tfmend.sources.store import Store


class Scope(Enum):
    USUAL = "the flags, or with none, whatever the folder holds"
    KEPT = "only the runs that tfmend kept, against the live state"
    AFTER_RECOVERY = "the usual evidence and the kept runs, against the live state"


@dataclass(frozen=True)
class Runs:
    plan: Plan | None
    logs: list[Log]
    kept: list[Attempt]
    workspace: str
    store: Store
    engine: EngineVersion
    via_terragrunt: bool
    notes: list[str]

    @property
    def state_write_failed(self) -> bool:
        return any(run and run.state_write_failed for run in (*_all_runs(self.logs), *(run for _, run in self.kept)))

    def attempts(self, unit: str | None, state: State | None) -> list[Attempt]:
        """Oldest first."""
        runs = join_runs([run for log in self.logs for run in runs_of(log, unit, self.plan, state)])
        loose = [Attempt(_dated(plan), run) for plan, run in attempts_of(self.plan, runs, state)]
        earlier = [each for each in self.kept if loose and _is_older(each.plan, loose[0].plan)]
        return [*earlier, *loose, *self.kept[len(earlier) :]]


def gather(flags: Selection, folder: Folder, home: Folder, scope: Scope) -> Runs:
    keep_grammar_cached()
    plan = plan_file(flags.plan) if flags.plan else None
    logs = [Log(label(name), read_log(label(name), read_bytes(name))) for name in flags.logs or ()]
    workspace, notes = home.selected_workspace(), []
    has_kept_runs = not flags.names_a_run and bool(Store(home.path, workspace).runs())
    if not flags.names_a_run and scope is not Scope.KEPT:
        try:
            plan = folder.plan()
            logs = folder.logs(plan)
        except TfmendError as error:
            if not has_kept_runs:
                raise
            plan, notes = None, [f"Only tfmend's own runs were used. {error}."]
    if plan and plan.workspace and not has_kept_runs:
        workspace = plan.workspace
    store = Store(home.path, workspace)
    kept = [run.attempt() for run in store.runs()] if not flags.names_a_run or scope is not Scope.USUAL else []
    if kept and not flags.names_a_run and not (plan and logs and _is_another_run(plan, kept)):
        plan, logs = None, []  # a copy of a kept run, or a plan that was never applied
    given = Path(flags.engine or "").name
    engine = EngineVersion(next((name for name in (TOFU, TERRAFORM) if name in given), ""))
    for sign in (*(each.plan for each in reversed(kept)), plan, *_all_runs(logs)):
        engine = engine.filled_from(sign.engine) if sign else engine
    terragrunt = home.uses_terragrunt or any(run.via_terragrunt for run in _all_runs(logs))
    return Runs(plan, logs, kept, workspace, store, engine.filled_from(EngineVersion(home.engine())), terragrunt, notes)


def plan_file(name: str) -> Plan:
    return _dated(read_plan(label(name), read_bytes(name)))


def unlogged_recovery(home: Path, attempts: Sequence[Attempt], state: State) -> list[Attempt]:
    """A recovery plan that the state has overtaken may have been applied, and so must cast doubt."""
    if attempts and (home / RECOVERY_PLAN).is_file():
        with suppress(TfmendError):
            plan = plan_file(str(home / RECOVERY_PLAN))
            overtaken = plan.lineage == state.lineage and (plan.serial or 0) < (state.serial or 0)
            newest_saved = next((each for each, _ in reversed(attempts) if each.serial is not None), attempts[0].plan)
            if overtaken and not _is_older(plan, newest_saved) and _is_another_run(plan, attempts):
                return [Attempt(plan, None)]
    return []


def _all_runs(logs: Sequence[Log]) -> list[Run]:
    return [run for log in logs for runs in log.units.values() for run in runs]


def _dated(plan: Plan) -> Plan:
    path = Path(plan.source)
    return plan if is_stream(plan.source) else replace(plan, saved_at=path.stat().st_mtime)


def _is_older(plan: Plan, other: Plan) -> bool:
    if plan.serial is not None and other.serial is not None and plan.serial != other.serial:
        return plan.serial < other.serial
    return (plan.saved_at or 0) < (other.saved_at or 0)


def _is_another_run(plan: Plan, attempts: Sequence[Attempt]) -> bool:
    """Whether the plan is of the same state, and none of the attempts' own."""
    outline = plan.outline()
    return not any(
        (each.lineage and plan.lineage and each.lineage != plan.lineage)
        or ((None in (each.serial, plan.serial) or each.serial == plan.serial) and each.outline() == outline)
        for each, _ in attempts
    )
