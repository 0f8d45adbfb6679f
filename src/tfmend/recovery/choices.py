"""What the user decides about a recovery. Each is a flag on `commands` and a prompt in the wizard."""

from dataclasses import dataclass
from enum import StrEnum

from tfmend.address import Address


class Strategy(StrEnum):
    REPLACE = "replace"
    TAINT = "taint"


class Shell(StrEnum):
    SH = "sh"
    POWERSHELL = "powershell"


class Blocker(StrEnum):
    """Leftovers that stop a script until the user says that they are dealt with."""

    LOCK = "lock"
    STATE = "state"
    ORPHANS = "orphans"
    DEPOSED = "deposed"


@dataclass(frozen=True)
class Choices:
    strategy: Strategy = Strategy.REPLACE
    shell: Shell = Shell.SH
    apply: bool = False
    include: tuple[Address, ...] = ()
    exclude: tuple[Address, ...] = ()
    allow: tuple[Address, ...] = ()
    handled: frozenset[Blocker] = frozenset()
    plan_arguments: tuple[str, ...] = ()
