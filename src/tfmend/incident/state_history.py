"""Opening the state's past versions, and auditing the evidence against them."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import takewhile
from pathlib import Path

from tfmend.errors import TfmendError, UsageError
from tfmend.history.backends.choose import backend_source, may_have_history
from tfmend.history.backends.git import Commits
from tfmend.history.backends.local import FolderOfVersions
from tfmend.history.backends.reading import as_far_as_it_goes, state_versions_of
from tfmend.history.backends.reading import newest_state as newest_state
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
    if name != BACKEND:
        return FolderOfVersions(Path(name))
    _check_unit_has_run(home.path)
    if source := backend_source(working_folder(home.path), workspace):
        return source
    step = "Run init there, or pass a folder of saved versions with --history."
    raise TfmendError(str(home.path), "it has no initialised backend and no state file", step)


def _check_unit_has_run(root: Path) -> None:
    """Refuse a unit that has not run: its own .tf files are only a part of it, and no backend is recorded."""
    if is_unit(root) and not working_folders(root) and not data_folder(root).is_dir():
        step = "Run `terragrunt init` there, or `terragrunt run --all init` above it, with no download_dir set."
        raise TfmendError(str(root), f"this Terragrunt unit has no {CACHE}", step)


def audited(evidence: Evidence, source: Source, flags: Selection, home: Path, at: Callable[[float], None]) -> Audit:
    """The audit of the evidence against the past versions. `at` is told what share of the serials has been read."""
    if flags.since and flags.since.timestamp() > time.time():
        raise UsageError("--since is in the future, so it would leave out every change.")
    if not flags.config and not evidence.applies:
        _check_unit_has_run(home)
    config, present = evidence.newest_config, evidence.state
    is_unused = present and not present.objects and (present.serial or 0) <= 1  # `workspace new` writes serial 1
    if config is None:
        raise TfmendError(str(home), "an audit needs the configuration", "Pass the root module's folder with --config.")
    if is_unused and config.with_triggers and not evidence.applies:
        step = "Select the workspace that you apply in, and check the backend's settings."
        raise TfmendError(source.name, "nothing has been applied there", step)

    def on_read(state: State) -> None:
        at(1 - (state.serial or 0) / max((present and present.serial) or 0, state.serial or 0, 1))

    commits = Commits(flags.config or home, config, evidence.engine.name)
    past = state_versions_of(source, commits, opener(flags), on_read)
    return audit(evidence, source.name, past, flags.since.timestamp() if flags.since else None)


def consulted(evidence: Evidence, flags: Selection, home: Path, workspace: str) -> Audit | None:
    """The audit back to the checkpoint, as far as the backend gives it in time. None if it gives nothing."""
    config, names = evidence.newest_config, list[str]()

    def versions() -> Iterator[StateVersion]:
        if config and (source := backend_source(working_folder(home), workspace)):
            names.append(source.name)
            commits = Commits(flags.config or working_folder(home), config, evidence.engine.name)
            yield from takewhile(
                lambda each: each.state, state_versions_of(source, commits, opener(flags), lambda _: None)
            )

    with closing(as_far_as_it_goes(versions(), flags.time_limit)) as past:
        found = audit(evidence, "", past, None, evidence.checkpoint.serial if evidence.checkpoint else None)
    is_of_use = names and (found.versions > 1 or not found.older)
    return found._replace(source=names[0], unchecked=(), is_asked_for=False) if is_of_use else None


def earlier_states(flags: Selection, home: Path, workspace: str) -> Iterator[State]:
    """The state's versions, newest first, as far as they can be read without a hole."""
    with suppress(TfmendError):
        if flags.history or (flags.time_limit.is_allowed and may_have_history(working_folder(home))):
            source = history_source(flags.history or BACKEND, Folder(home), workspace)
            for each in state_versions_of(source, None, opener(flags), lambda _: None):
                if each.state is None:
                    return
                yield each.state
