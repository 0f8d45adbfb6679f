"""Reading the state's earlier versions, and searching them for lost replacements. history/ does the search."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import takewhile
from pathlib import Path

from tfmend.errors import TfmendError, UsageError
from tfmend.history.backends.choose import backend_source, may_have_history
from tfmend.history.backends.git import Commits
from tfmend.history.backends.local import FolderOfVersions
from tfmend.history.backends.reading import newest_state as newest_state
from tfmend.history.backends.reading import state_versions_of, within_time_limit
from tfmend.history.backends.source import Source
from tfmend.history.walk.audit import Audit, audit
from tfmend.incident.command_line import opener
from tfmend.read.state import State
from tfmend.read.state_versions import StateVersion
from tfmend.runs.evidence import Evidence
from tfmend.system.root.config import data_folder
from tfmend.system.root.folder import Folder
from tfmend.system.root.selection import BACKEND, Selection
from tfmend.system.root.terragrunt import CACHE, is_unit, working_folder, working_folders


def history_source(name: str, home: Folder, workspace: str) -> Source:
    """Where the earlier versions come from, for the value of --history: a folder, or the backend."""
    if name != BACKEND:
        return FolderOfVersions(Path(name))
    _check_unit_has_run(home.path)
    if source := backend_source(working_folder(home.path), workspace):
        return source
    step = "Run init there, or pass a folder of saved versions with --history."
    raise TfmendError(str(home.path), "it has no initialised backend and no state file", step)


def audit_as_asked(
    evidence: Evidence, source: Source, flags: Selection, home: Path, at: Callable[[float], None]
) -> Audit:
    """The audit that the user asked for with --history. `at` is told what share of the serials has been read."""
    if flags.since and flags.since.timestamp() > time.time():
        raise UsageError("--since is in the future, so it would leave out every change.")
    if not flags.config and not evidence.applies:
        _check_unit_has_run(home)
    config, present = evidence.newest_config, evidence.state
    is_unused = present and not present.objects and (present.serial or 0) <= 1  # `workspace new` writes serial 1
    if config is None:
        raise TfmendError(
            str(home), "it holds no configuration, which an audit needs", "Pass the root module's folder with --config."
        )
    if is_unused and config.with_triggers and not evidence.applies:
        step = "Select the workspace that you apply in, and check the backend's settings."
        raise TfmendError(source.name, "it shows that nothing has been applied", step)

    def on_read(state: State) -> None:
        at(1 - (state.serial or 0) / max((present and present.serial) or 0, state.serial or 0, 1))

    commits = Commits(flags.config or home, config, evidence.engine.name)
    past = state_versions_of(source, commits, opener(flags), on_read)
    return audit(evidence, source.name, past, flags.since.timestamp() if flags.since else None)


def audit_since_the_checkpoint(evidence: Evidence, flags: Selection, home: Path, workspace: str) -> Audit | None:
    """An audit that nobody asked for, of the backend's versions since the last state that tfmend judged.

    It reads only as far as the time limit allows. Returns None if the backend gave nothing of use.
    """
    config, names = evidence.newest_config, list[str]()

    def versions() -> Iterator[StateVersion]:
        if config and (source := backend_source(working_folder(home), workspace)):
            names.append(source.name)
            commits = Commits(flags.config or working_folder(home), config, evidence.engine.name)
            yield from takewhile(
                lambda version: version.state, state_versions_of(source, commits, opener(flags), lambda _: None)
            )

    with closing(within_time_limit(versions(), flags.time_limit)) as past:
        result = audit(evidence, "", past, None, evidence.checkpoint.serial if evidence.checkpoint else None)
    is_of_use = names and (result.versions > 1 or not result.older)
    return result._replace(source=names[0], unchecked=(), is_asked_for=False) if is_of_use else None


def earlier_states(flags: Selection, home: Path, workspace: str) -> Iterator[State]:
    """The state's versions, newest first, up to the first one that cannot be read."""
    with suppress(TfmendError):
        if flags.history or (flags.time_limit.is_allowed and may_have_history(working_folder(home))):
            source = history_source(flags.history or BACKEND, Folder(home), workspace)
            for version in state_versions_of(source, None, opener(flags), lambda _: None):
                if version.state is None:
                    return
                yield version.state


def _check_unit_has_run(root: Path) -> None:
    """Refuse a Terragrunt unit that has never run. Its folder has only a part of its code, and no recorded backend."""
    if is_unit(root) and not working_folders(root) and not data_folder(root).is_dir():
        step = "Run `terragrunt init` there, or `terragrunt run --all init` above it, with no download_dir set."
        raise TfmendError(str(root), f"it is a Terragrunt unit with no {CACHE}", step)
