"""Where and with what a recovery runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from os.path import relpath
from pathlib import PurePath

from tfmend.evidence.engines import TERRAGRUNT
from tfmend.recovery.choices import without_values


@dataclass(frozen=True)
class Place:
    folder: PurePath
    """As the user named it."""
    absolute: PurePath
    program: str
    workspace: str | None = None
    tfmend: tuple[str, ...] = ("tfmend",)
    evidence_flags: tuple[str, ...] = ()
    """The flags that name the same evidence from inside `folder`, but for the state, which is always the live one."""

    unprinted: tuple[str, ...] = ()
    """The variables that --var gave, which those flags leave out."""
    runs_remotely: bool = False
    """Whether a service may make and apply the plans, and not the engine here."""

    @property
    def env(self) -> Mapping[str, str]:
        # Unlike `workspace select`, this leaves the user's own selection alone.
        return {"TF_WORKSPACE": self.workspace} if self.workspace else {}

    @property
    def is_terragrunt(self) -> bool:
        return PurePath(self.program).name.startswith(TERRAGRUNT)

    def engine(self, command: str, *arguments: str) -> tuple[str, ...]:
        has_no_shortcut = self.is_terragrunt and command in ("taint", "untaint")
        return (self.program, *(("run", "--") if has_no_shortcut else ()), command, *without_values(arguments))

    def relative(self, name: str) -> str:
        return relpath(name, self.folder)

    def file(self, name: str) -> str:
        """A file as the engine must be told it. Terragrunt runs it in a cache, where a relative path would miss."""
        return str(self.absolute / name) if self.is_terragrunt else name
