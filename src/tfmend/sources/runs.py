"""Gathering the plans and logs: named by flags, lying in the folder, or kept by tfmend."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

from tfmend.engine import Engine
from tfmend.errors import TfmendError
from tfmend.evidence.bundle import Attempt
from tfmend.evidence.engines import TERRAFORM, TOFU, EngineVersion
from tfmend.evidence.formats import RECOVERY_PLAN
from tfmend.evidence.log.builder import join_runs
from tfmend.evidence.log.model import Log, Run
from tfmend.evidence.log.reader import read_log
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.remarks import About, Remark
from tfmend.evidence.state import State
from tfmend.evidence.timeline import attempts_of
from tfmend.evidence.units import runs_of
from tfmend.sources.files import is_stream, label, read_bytes
from tfmend.sources.folder import Folder
from tfmend.sources.saved_plan import saved_plan
from tfmend.sources.selection import Selection
from tfmend.sources.store import Store


class Scope(Enum):
    USUAL = "the flags, or with none, whatever the folder holds"
    LIVE = "the same, against the state that the engine uses"
    KEPT = "only the runs that tfmend kept, against that state"


@dataclass(frozen=True)
class Runs:
    plan: Plan | None
    logs: list[Log]
    kept: list[Attempt]
    workspace: str
    store: Store
    engine: EngineVersion
    via_terragrunt: bool
    notes: list[Remark]

    @property
    def state_write_failed(self) -> bool:
        return any(run and run.state_write_failed for run in (*_all_runs(self.logs), *(run for _, run in self.kept)))

    def attempts(self, unit: str | None, state: State | None) -> list[Attempt]:
        """Oldest first."""
        runs = join_runs([run for log in self.logs for run in runs_of(log, unit, self.plan, state)])
        loose = [Attempt(_dated(plan), run) for plan, run in attempts_of(self.plan, runs, state)]
        kept = [each for each in self.kept if not _is_beyond(each.plan, state)] if loose else self.kept
        loose = [each for each in loose if not any(_is_same_run(each, other) for other in kept)]
        # A stable sort, since the given logs are in order already.
        return sorted([*loose, *kept], key=lambda each: _place_among(each, kept))


def gather(flags: Selection, folder: Folder, home: Folder, scope: Scope, opener: Engine) -> Runs:
    workspace = home.selected_workspace()
    has_kept_runs = not flags.names_a_run and bool(Store(home.path, workspace).runs())
    plan, logs, notes = (
        (None, [], [])
        if scope is Scope.KEPT
        else _loose(flags, folder, has_kept_runs, opener if scope is Scope.LIVE or home.is_initialised else None)
    )
    if plan and plan.workspace and not has_kept_runs:
        workspace = plan.workspace
    store = Store(home.path, workspace)
    kept = [run.attempt() for run in store.runs()]
    if has_kept_runs and not (plan and logs and _is_another_run(plan, kept)):
        plan, logs = None, []  # a copy of a kept run, or a plan that was never applied
    terragrunt = home.uses_terragrunt or any(run.via_terragrunt for run in _all_runs(logs))
    signs: list[Plan | Run] = [*(each.plan for each in reversed(kept)), *filter(None, [plan]), *_all_runs(logs)]
    return Runs(plan, logs, kept, workspace, store, _engine(flags.engine, signs, home), terragrunt, notes)


def _loose(
    flags: Selection, folder: Folder, has_kept_runs: bool, opener: Engine | None
) -> tuple[Plan | None, list[Log], list[Remark]]:
    if flags.names_a_run:
        plan = saved_plan(flags.plan, opener).plan if flags.plan else None
        return plan, [Log(label(name), read_log(label(name), read_bytes(name))) for name in flags.logs or ()], []
    try:
        plan = folder.plan(opener)
        return plan, folder.logs(plan), []
    except TfmendError as error:
        if not has_kept_runs:
            raise
        return None, [], [Remark(About.ONLY_KEPT_RUNS, str(error))]


def _engine(given: str | None, signs: Sequence[Plan | Run], home: Folder) -> EngineVersion:
    engine = EngineVersion(next((name for name in (TOFU, TERRAFORM) if name in Path(given or "").name), ""))
    for sign in signs:
        engine = engine.filled_from(sign.engine)
    return engine.filled_from(EngineVersion(home.engine()))


def _is_beyond(plan: Plan, state: State | None) -> bool:
    """Whether a kept plan is of another state than the one given, or of a later time."""
    if state is None or state.serial is None or plan.serial is None:
        return False
    return plan.serial > state.serial or bool(plan.lineage and plan.lineage != state.lineage)


def _is_same_run(loose: Attempt, kept: Attempt) -> bool:
    if loose.run and kept.run and loose.run.operations:
        return loose.run.operations == kept.run.operations
    return loose.plan.lists_no_ops and not _is_another_run(loose.plan, [kept])


def _place_among(attempt: Attempt, kept: Sequence[Attempt]) -> float:
    places = (number for number, each in enumerate(kept) if each is attempt)
    return next(places, sum(_is_older(each.plan, attempt.plan) for each in kept) - 0.5)


def plan_file(name: str) -> Plan:
    return saved_plan(name, None).plan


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
