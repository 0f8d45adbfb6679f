"""Finding the evidence in a folder by content, and the engine's own settings there."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from tfmend.engine import Engine
from tfmend.errors import TfmendError
from tfmend.evidence.engines import TERRAFORM, TOFU
from tfmend.evidence.formats import ERRORED_STATE, HEAD_BYTES, RECOVERY_PLAN, Kind, kind_of
from tfmend.evidence.log.model import Log
from tfmend.evidence.log.reader import read_log
from tfmend.evidence.matching import fits
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.state import State, read_state
from tfmend.sources.config import data_folder
from tfmend.sources.files import read_bytes
from tfmend.sources.saved_plan import saved_plan
from tfmend.text import decode

_NEVER_EVIDENCE = re.compile(r"\.(?:tf|tofu|tfvars)(?:\.json)?$|\.(?:hcl|md|sh|ps1|py|xml|ya?ml|backup)$|^\.")
_LOG_SIGN = re.compile(r"ing\.\.\.|Error: |complete!|Plan:|@module")  # spares parsing a large data file
_PLANS = (Kind.BINARY_PLAN, Kind.JSON_PLAN, Kind.BOOKMARK, Kind.ENCRYPTED_PLAN)
_STATES = (Kind.STATE, Kind.JSON_STATE, Kind.ENCRYPTED_STATE)
_T = TypeVar("_T")


class AmbiguousError(TfmendError):
    def __init__(self, names: Sequence[str], role: str) -> None:
        step = f"Name the one you mean with --{role}" + (", or each of them, oldest first." if role == "log" else ".")
        super().__init__(" and ".join(names), f"each could be the {role}", step)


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
                with suppress(OSError), path.open("rb") as stream:
                    heads[str(path)] = stream.read(HEAD_BYTES)
        return heads

    def _named(self, *kinds: Kind) -> list[str]:
        """In the order of `kinds`, so the better form comes first."""
        found = {name: kind_of(head) for name, head in self._heads.items()}
        return [name for kind in kinds for name in found if found[name] is kind]

    def plan(self, opener: Engine | None = None) -> Plan | None:
        # A Lambda package is a zip too, but the engines always write this member first.
        names = [
            name
            for name in self._named(*_PLANS)
            if self._heads[name][:2] != b"PK" or self._heads[name][30:36] == b"tfplan"
        ]
        return _only([saved_plan(name, opener).plan for name in names], names, "plan", _same_plan)

    def state(self) -> State | None:
        names = self._named(*_STATES)
        return _only([read_state(name, read_bytes(name)) for name in names], names, "state", State.same_objects)

    def logs(self, plan: Plan | None) -> list[Log]:
        """The log of the apply, after the log of its plan if there is one."""
        found = []
        for name in self._named(Kind.OTHER):
            if "\0" not in decode(self._heads[name]):
                with suppress(TfmendError):
                    if _LOG_SIGN.search(decode(data := read_bytes(name))):
                        found.append(Log(name, read_log(name, data)))
        runs = {log.name: [run for each in log.units.values() for run in each] for log in found}
        applies = [log for log in found if any(run.applied for run in runs[log.name])]
        if len(applies) > 1:
            raise AmbiguousError([log.name for log in applies], "log")
        plans = [log for log in found if log not in applies and not plan and any(run.plan for run in runs[log.name])]
        if applies:
            plans = [
                log
                for log in plans
                if any(run.plan and fits(run.plan, runs[applies[0].name][0]) for run in runs[log.name])
            ]
        if len(plans) > 1:
            raise AmbiguousError([log.name for log in plans], "log")
        return plans + applies

    @property
    def is_initialised(self) -> bool:
        return data_folder(self.path).is_dir() or (self.path / ".terragrunt-cache").is_dir()

    @property
    def uses_terragrunt(self) -> bool:
        return (self.path / "terragrunt.hcl").is_file()

    def selected_workspace(self) -> str:
        return os.environ.get("TF_WORKSPACE") or _text(data_folder(self.path) / "environment").strip() or "default"

    def local_state(self, workspace: str) -> Path | None:
        """The engine's own state file, unless a backend keeps the state elsewhere."""
        if '"backend"' in _text(data_folder(self.path) / "terraform.tfstate") or self.uses_terragrunt:
            return None
        path = self.path / ("" if workspace == "default" else f"terraform.tfstate.d/{workspace}") / "terraform.tfstate"
        return path if path.is_file() else None

    def engine(self) -> str:
        lock = _text(self.path / ".terraform.lock.hcl")
        if '"tofu init"' in lock or any(self.path.glob("*.tofu")):
            return TOFU
        return TERRAFORM if '"terraform init"' in lock else ""


def _text(path: Path) -> str:
    return decode(path.read_bytes()) if path.is_file() else ""


def _only(found: list[_T], names: list[str], role: str, same: Callable[[_T, _T], bool]) -> _T | None:
    if not all(same(found[0], other) for other in found[1:]):
        raise AmbiguousError(names, role)
    return found[0] if found else None


def _same_plan(one: Plan, other: Plan) -> bool:
    """A plan and its own `show -json` are one piece of evidence."""
    return (
        other.serial is None
        and one.serial is not None
        and one.outline() == other.outline()
        and all(
            change.before_id == other.changes[address].before_id
            for address, change in one.changes.items()
            if address in other.changes
        )
    )
