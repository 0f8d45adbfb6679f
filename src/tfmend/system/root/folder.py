"""Finding the evidence in a folder by content, and the engine's own settings there."""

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
    pass


class Folder:
    def __init__(self, path: Path, ignored: Sequence[str] = ()) -> None:
        if not path.is_dir():
            raise TfmendError(str(path), "it is not a folder", "Name files with --plan, --state and --log.")
        self.path = path
        self._ignored = {each.resolve() for each in (path / RECOVERY_PLAN, path / ERRORED_STATE, *map(Path, ignored))}

    @cached_property
    def _heads(self) -> dict[str, bytes]:
        heads = {}
        for path in sorted(self.path.iterdir()):
            if path.is_file() and not _NEVER_EVIDENCE.search(path.name) and path.resolve() not in self._ignored:
                with suppress(OSError):
                    heads[str(path)] = head_of(path)
        return heads

    def _named(self, *kinds: FileKind) -> list[str]:
        """The files of these kinds, in the order of `kinds`, so the better form comes first."""
        found = {name: kind_of(head) for name, head in self._heads.items()}
        return [name for kind in kinds for name in found if found[name] is kind]

    def plans(self, opener: Engine | None, unreadable: list[TfmendError]) -> list[Plan]:
        """The plans here, with a plan's own `show -json` left out."""
        found: list[Plan] = []
        for name in self._named(*_PLANS):
            # A Lambda package is a zip too, but the engines always write this member first.
            if self._heads[name][:2] == b"PK" and self._heads[name][30:36] != b"tfplan":
                continue
            try:
                plan = saved_plan(name, opener).plan
            except TfmendError as error:
                unreadable.append(error)
            else:
                if not any(is_same_plan(plan, each) for each in found):
                    found.append(plan)
        return found

    def state(self) -> State | None:
        names = self._named(*STATES)
        found = [read_state(name, read_bytes(name)) for name in names]
        if not all(found[0].same_objects(other) for other in found[1:]):
            raise AmbiguousError(" and ".join(names), "each could be the state", "Name the one you mean with --state.")
        return found[0] if found else None

    def logs(self) -> list[Log]:
        """The logs here, oldest first."""
        found = []
        for name in sorted(self._named(FileKind.OTHER), key=lambda name: Path(name).stat().st_mtime):
            with suppress(TfmendError):
                if "\0" not in decode(self._heads[name]) and _LOG_SIGN.search(decode(data := read_bytes(name))):
                    found.append(log_file(name, data))
        return found

    @property
    def is_initialised(self) -> bool:
        has_run = (self.path / CACHE).is_dir() or (self.uses_terragrunt and (self.path / ".tfmend").is_dir())
        return has_run or data_folder(self.path).is_dir()

    @property
    def uses_terragrunt(self) -> bool:
        return is_unit(self.path)

    @property
    def unit(self) -> Path:
        """Where the store belongs: here, or for a folder in Terragrunt's cache, in the user's own."""
        return unit_of(self.path) or self.path

    @property
    def may_run_remotely(self) -> bool:
        """Whether the backend is HCP Terraform, which alone knows whether it runs a workspace itself."""
        backend = self._backend()
        return bool(backend and backend.type in ("cloud", "remote")) and not os.environ.get("TF_FORCE_LOCAL_BACKEND")

    def _backend(self) -> Backend | None:
        """The recorded backend. None for a damaged record, which the engine explains when it is asked for the state."""
        with suppress(TfmendError):
            return recorded_backend(self.path)
        return None

    def backend_place(self) -> str:
        backend = self._backend()
        return backend.place() if backend and not self.uses_terragrunt else ""

    def selected_workspace(self) -> str:
        selected = head_text(data_folder(working_folder(self.path)) / "environment")
        return os.environ.get("TF_WORKSPACE") or selected.strip() or "default"

    def _local_backend(self) -> Backend | None:
        backend = self._backend()
        return backend if backend and backend.type in ("", "local") and not self.uses_terragrunt else None

    def may_have_a_state(self, workspace: str) -> bool:
        return self._local_backend() is None or workspace != "default" or self.local_state(workspace) is not None

    def local_state(self, workspace: str) -> Path | None:
        """The engine's own state file, unless a backend keeps the state elsewhere."""
        if (backend := self._local_backend()) is None:
            return None
        path = self.path / backend.local_path(workspace)
        return path if path.is_file() else None


def head_of(path: Path) -> bytes:
    """As much of a file as tells its kind."""
    with path.open("rb") as stream:
        return stream.read(HEAD_BYTES)


def log_file(name: str, data: bytes) -> Log:
    time = None if is_stream(name) else Path(name).stat().st_mtime
    units = read_log(label(name), data)
    return Log(label(name), {unit: [replace(run, saved_at=time) for run in runs] for unit, runs in units.items()})


# MERGED: The engine that a root module's surroundings name.


def declared_engine(root: Path, name: str = "") -> EngineVersion:
    """The engine that the nearest version file names. With `name`, only those of that engine count."""
    sign = TOFU if engine_by_signs(root) == TOFU else ""
    here = root.resolve()
    for folder in (here, *here.parents):
        files = {each: head_text(folder / each) for each in VERSION_FILES if (folder / each).is_file()}
        pins = [each for each in pinned(files) if name in ("", each.name)]
        if len({each.name for each in pins}) > 1:  # with no other sign, either may run it
            return next(each for each in pins if each.name == TOFU) if sign else EngineVersion(TOFU)
        if pins:
            return pins[0]
        if (folder / ".git").exists():
            break
    return EngineVersion(name or sign)


def engine_by_signs(root: Path) -> str:
    """The engine that its files are for, or that wrote its lock file. Empty if nothing shows."""
    lock = head_text(root / ".terraform.lock.hcl")
    if '"tofu init"' in lock or any(root.glob("*.tofu")) or any(root.glob("*.tofu.json")):
        return TOFU
    return TERRAFORM if '"terraform init"' in lock else engine_of_provider(lock)
