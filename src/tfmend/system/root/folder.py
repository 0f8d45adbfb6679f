"""What one folder shows: its plans, logs and state files, and its backend, workspace and engine.

Plans, logs and states are recognised by their content, since users give them any name.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tfmend.errors import TfmendError
from tfmend.read.config.engine_version import VERSION_FILES, pinned
from tfmend.read.engines import TERRAFORM, TOFU, EngineVersion, engine_of_provider
from tfmend.read.formats import ERRORED_STATE, HEAD_BYTES, RECOVERY_PLAN, FileKind, kind_of
from tfmend.read.log.reader import read_log
from tfmend.read.log.run import Log
from tfmend.read.plan.plan import Plan
from tfmend.read.state import State, read_state
from tfmend.runs.ordering import is_same_plan
from tfmend.system.engine import Engine
from tfmend.system.files import head_text, is_stream, label, read_bytes
from tfmend.system.root.backend import Backend, recorded_backend
from tfmend.system.root.config import data_folder
from tfmend.system.root.saved_plan import saved_plan
from tfmend.system.root.terragrunt import CACHE, is_unit, unit_of, working_folder
from tfmend.text import decode

_NEVER_EVIDENCE = re.compile(r"\.(?:tf|tofu|tfvars)(?:\.json)?$|\.(?:hcl|md|sh|ps1|py|xml|ya?ml|backup)$|^\.")
_LOG_SIGN = re.compile(r"ing\.\.\.|Error: |complete!|Plan:|@module")  # spares parsing a large data file
_PLANS = (FileKind.BINARY_PLAN, FileKind.JSON_PLAN, FileKind.BOOKMARK, FileKind.ENCRYPTED_PLAN)
STATES = (FileKind.STATE, FileKind.JSON_STATE, FileKind.ENCRYPTED_STATE)


class AmbiguousError(TfmendError):
    """Several files could be the one that is needed, so the user must name it."""

    pass


class Folder:
    """A root module's folder, a Terragrunt unit, or a folder of files saved from a CI job.

    The files in `ignored` are never taken for a plan, a log or a state.
    """

    def __init__(self, path: Path, ignored: Sequence[str] = ()) -> None:
        if not path.is_dir():
            raise TfmendError(str(path), "it is not a folder", "Name files with --plan, --state and --log.")
        self.path = path
        self._ignored = {file.resolve() for file in (path / RECOVERY_PLAN, path / ERRORED_STATE, *map(Path, ignored))}

    @cached_property
    def _heads(self) -> dict[str, bytes]:
        """The first bytes of each file that could be a plan, a log or a state, by path."""
        heads = {}
        for path in sorted(self.path.iterdir()):
            if path.is_file() and not _NEVER_EVIDENCE.search(path.name) and path.resolve() not in self._ignored:
                with suppress(OSError):
                    heads[str(path)] = head_of(path)
        return heads

    def _files_of_kind(self, *kinds: FileKind) -> list[str]:
        """The files of these kinds, in the order of `kinds`. List the preferred kind first."""
        kind_by_name = {name: kind_of(head) for name, head in self._heads.items()}
        return [name for kind in kinds for name in kind_by_name if kind_by_name[name] is kind]

    def plans(self, opener: Engine | None, unreadable: list[TfmendError]) -> list[Plan]:
        """The plans in the folder. A plan that is there both as a file and as `show -json` is returned once.

        The error of each plan that cannot be read is appended to `unreadable`.
        """
        plans: list[Plan] = []
        for name in self._files_of_kind(*_PLANS):
            # A Lambda package is a zip too. In a saved plan, the zip's first member is always named "tfplan".
            if self._heads[name][:2] == b"PK" and self._heads[name][30:36] != b"tfplan":
                continue
            try:
                plan = saved_plan(name, opener).plan
            except TfmendError as error:
                unreadable.append(error)
            else:
                if not any(is_same_plan(plan, other) for other in plans):
                    plans.append(plan)
        return plans

    def state(self) -> State | None:
        """The state in the folder's files. Raises AmbiguousError if two state files hold different objects."""
        names = self._files_of_kind(*STATES)
        states = [read_state(name, read_bytes(name)) for name in names]
        if not all(states[0].same_objects(other) for other in states[1:]):
            raise AmbiguousError(
                " and ".join(names), "it could each be the state", "Name the one you mean with --state."
            )
        return states[0] if states else None

    def logs(self) -> list[Log]:
        """The logs here, oldest first."""
        logs = []
        for name in sorted(self._files_of_kind(FileKind.OTHER), key=lambda name: Path(name).stat().st_mtime):
            with suppress(TfmendError):
                if _is_text(self._heads[name]) and _LOG_SIGN.search(decode(data := read_bytes(name))):
                    logs.append(log_file(name, data))
        return logs

    @property
    def is_initialised(self) -> bool:
        has_run = (self.path / CACHE).is_dir() or (self.uses_terragrunt and (self.path / ".tfmend").is_dir())
        return has_run or data_folder(self.path).is_dir()

    @property
    def uses_terragrunt(self) -> bool:
        return is_unit(self.path)

    @property
    def unit(self) -> Path:
        """The folder that holds .tfmend/. That is this folder or, inside Terragrunt's cache, the user's unit."""
        return unit_of(self.path) or self.path

    @property
    def may_run_remotely(self) -> bool:
        """Whether the backend is HCP Terraform. No local file shows whether a workspace's runs there are remote."""
        backend = self._backend()
        return bool(backend and backend.type in ("cloud", "remote")) and not os.environ.get("TF_FORCE_LOCAL_BACKEND")

    def _backend(self) -> Backend | None:
        """The backend that `init` recorded. None if that file is damaged: `state pull` will then report the error."""
        with suppress(TfmendError):
            return recorded_backend(self.path)
        return None

    def backend_digest(self) -> str:
        """A digest of where the backend keeps its states. Empty if that is not known, as under Terragrunt."""
        backend = self._backend()
        return backend.place() if backend and not self.uses_terragrunt else ""

    def selected_workspace(self) -> str:
        selected = head_text(data_folder(working_folder(self.path)) / "environment")
        return os.environ.get("TF_WORKSPACE") or selected.strip() or "default"

    def _local_backend(self) -> Backend | None:
        backend = self._backend()
        return backend if backend and backend.type in ("", "local") and not self.uses_terragrunt else None

    def may_have_a_state(self, workspace: str) -> bool:
        """False only for the default workspace of a local backend that has no state file yet."""
        return self._local_backend() is None or workspace != "default" or self.local_state(workspace) is not None

    def local_state(self, workspace: str) -> Path | None:
        """The local backend's state file for the workspace. None if it is missing, or another backend is used."""
        if (backend := self._local_backend()) is None:
            return None
        path = self.path / backend.local_path(workspace)
        return path if path.is_file() else None


def _is_text(head: bytes) -> bool:
    """Whether a file's first bytes are mostly text. A log can hold a stray NUL, as from `find -print0`."""
    text = decode(head)
    return text.count("\0") + text.count("\ufffd") <= len(text) // 20


def head_of(path: Path) -> bytes:
    """The first bytes of a file, which are enough for `kind_of`."""
    with path.open("rb") as stream:
        return stream.read(HEAD_BYTES)


def log_file(name: str, data: bytes) -> Log:
    """Parse a log, and date its runs by the file's modification time."""
    time = None if is_stream(name) else Path(name).stat().st_mtime
    units = read_log(label(name), data)
    return Log(label(name), {unit: [replace(run, saved_at=time) for run in runs] for unit, runs in units.items()})


def declared_engine(root: Path, name: str = "") -> EngineVersion:
    """The engine and version that the nearest version file, such as .terraform-version, pins.

    The search goes up from the root module to the top of the git checkout. With `name`, only pins of that engine count.
    """
    tofu_by_signs = TOFU if engine_from_files(root) == TOFU else ""
    here = root.resolve()
    for folder in (here, *here.parents):
        files = {file: head_text(folder / file) for file in VERSION_FILES if (folder / file).is_file()}
        pins = [pin for pin in pinned(files) if name in ("", pin.name)]
        if len({pin.name for pin in pins}) > 1:  # both engines are pinned, and only the files can say which runs
            return next(pin for pin in pins if pin.name == TOFU) if tofu_by_signs else EngineVersion(TOFU)
        if pins:
            return pins[0]
        if (folder / ".git").exists():
            break
    return EngineVersion(name or tofu_by_signs)


def engine_from_files(root: Path) -> str:
    """The engine that the root module's files point to: .tofu files, or the lock file. Empty if they do not show."""
    lock = head_text(root / ".terraform.lock.hcl")
    if '"tofu init"' in lock or any(root.glob("*.tofu")) or any(root.glob("*.tofu.json")):
        return TOFU
    return TERRAFORM if '"terraform init"' in lock else engine_of_provider(lock)
