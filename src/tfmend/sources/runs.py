"""Gathering the plans and logs: named by flags, lying in the folder, or kept by tfmend."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from tfmend.engine.commands import Engine
from tfmend.errors import TfmendError
from tfmend.evidence.engines import TERRAFORM, TOFU, EngineVersion
from tfmend.evidence.log.model import Log, Run
from tfmend.evidence.plan.model import Plan
from tfmend.sources.config import has_config
from tfmend.sources.files import read_bytes
from tfmend.sources.folder import Folder, log_file
from tfmend.sources.saved_plan import saved_plan
from tfmend.sources.selection import Selection
from tfmend.sources.store import Store
from tfmend.sources.versions import engine_by_signs

FRESH_LOG_SECONDS = 3600


class Scope(Enum):
    USUAL = "the flags, or with none, whatever the folder holds"
    LIVE = "the same, against the state that the engine uses"
    KEPT = "only the runs that tfmend kept, against that state"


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
    plans, logs = ([], []) if scope is Scope.KEPT else _loose(flags, folder, usable, unreadable)
    workspace = home.selected_workspace()
    theirs = [plan.workspace for plan in sorted(plans, key=lambda each: each.saved_at or 0) if plan.workspace]
    # A plan that merely lies there names the workspace only where no other state could be meant, as among artifacts.
    if theirs and workspace not in theirs and (flags.names_a_run or not home.may_have_a_state(workspace)):
        workspace = theirs[-1]
    store = Store(home.unit, workspace, opener)
    terragrunt = home.uses_terragrunt or any(run.via_terragrunt for run in _all_runs(logs))
    signs: list[Plan | Run] = [
        *(each.attempt(opener).plan for each in store.runs()[-1:] if not flags.engine),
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
