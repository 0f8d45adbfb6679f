"""A recovery: ordered steps, and where they run."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path, PurePath
from typing import NamedTuple

from tfmend.address import Address
from tfmend.evidence.engines import TERRAGRUNT
from tfmend.recovery.choices import Blocker


class Role(StrEnum):
    LEFTOVER = "leftover"
    SAVE_STATE = "save_state"
    TAINT = "taint"
    PLAN = "plan"
    VERIFY = "verify"
    APPLY = "apply"
    RECORD = "record"


class Step(NamedTuple):
    role: Role
    title: str
    argv: tuple[str, ...] | None = None
    """None for a step done by hand."""
    detail: str = ""
    needs_judgement: bool = False
    """Shown, never run."""
    blocker: Blocker | None = None
    """Later steps wait until the user has dealt with this."""
    stdout_to: str | None = None

    @property
    def needs_apply(self) -> bool:
        """Whether a recovery that only plans leaves it out."""
        return self.role in (Role.APPLY, Role.RECORD)


@dataclass(frozen=True)
class Place:
    """Where and with what a recovery runs."""

    folder: Path
    program: str
    workspace: str | None = None
    tfmend: tuple[str, ...] = ("tfmend",)
    evidence_flags: tuple[str, ...] = ()
    """The flags that name the same evidence from inside `folder`."""

    @property
    def env(self) -> Mapping[str, str]:
        # Unlike `workspace select`, this leaves the user's own selection alone.
        return {"TF_WORKSPACE": self.workspace} if self.workspace else {}

    @property
    def is_terragrunt(self) -> bool:
        return PurePath(self.program).name.startswith(TERRAGRUNT)

    def engine(self, command: str, *arguments: str) -> tuple[str, ...]:
        has_no_shortcut = self.is_terragrunt and command in ("taint", "untaint")
        return (self.program, *(("run", "--") if has_no_shortcut else ()), command, *arguments)

    def file(self, name: str) -> str:
        """Terragrunt runs the engine in a cache folder, where a relative path would miss."""
        return str((self.folder / name).resolve()) if self.is_terragrunt else name


@dataclass(frozen=True)
class Recovery:
    place: Place
    replace: tuple[Address, ...]
    steps: tuple[Step, ...]
    warnings: tuple[str, ...]
    variables: tuple[str, ...]
    """Names that the failed plan had values for."""
    applies: bool
    overflows: bool = False
    """The -replace flags do not fit on one command line."""
