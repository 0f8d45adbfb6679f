"""The operations that a recovery is made of. report/steps.py prints them, and workflows/runners/ runs them."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from os.path import relpath
from pathlib import PurePath
from typing import ClassVar, NamedTuple

from msgspec import Struct

from tfmend.failures.kinds import Leftover
from tfmend.read.actions import ActionCall
from tfmend.read.address import Address
from tfmend.read.engines import TERRAGRUNT
from tfmend.read.formats import RECOVERY_PLAN
from tfmend.recover.planning.blockers import Activity, blocker_of
from tfmend.recover.planning.choices import Blocker, flag_name, without_values

# MERGED: Where and with what a recovery runs.


@dataclass(frozen=True)
class RunContext:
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


# MERGED: The operations that a recovery is made of. report/steps.py prints them, and workflows/runners/ runs them.

BACKUP = "backend-before-push.tfstate.backup"


class Role(StrEnum):
    LEFTOVER = "leftover"
    SAVE_STATE = "save_state"
    REWIND = "rewind"
    TAINT = "taint"
    PLAN = "plan"
    VERIFY = "verify"
    APPLY = "apply"
    RECORD = "record"
    INVOKE = "invoke"


class Command(NamedTuple):
    argv: tuple[str, ...]
    stdout_to: str | None = None


class Operation(Struct, frozen=True):
    name: ClassVar[str]
    role: ClassVar[Role]
    activity: ClassVar[Activity | None] = None
    """Set if the executor runs it, after asking the policy and the live state."""
    needs_apply: ClassVar[bool] = False
    """Whether it waits for --apply."""

    def commands(self, place: RunContext) -> list[Command]:
        return []

    @property
    def blocker(self) -> Blocker | None:
        """What the user must deal with before later operations run."""
        return None


class ByHand(Operation, frozen=True):
    """A step that is shown to a person, and never run."""

    name, role = "by_hand", Role.LEFTOVER
    leftover: Leftover

    @property
    def blocker(self) -> Blocker | None:
        return blocker_of(self.leftover)


class Unlock(ByHand, frozen=True):
    name = "unlock"

    def commands(self, place: RunContext) -> list[Command]:
        return [Command(place.engine("force-unlock", str(self.leftover.handle)))]


class Import(ByHand, frozen=True):
    name = "import"

    def commands(self, place: RunContext) -> list[Command]:
        return [Command(place.engine("import", str(self.leftover.address), str(self.leftover.handle)))]


class Untaint(ByHand, frozen=True):
    name = "untaint"

    def commands(self, place: RunContext) -> list[Command]:
        return [Command(place.engine("untaint", str(self.leftover.address)))]


class PushState(Operation, frozen=True):
    name, role, activity, needs_apply = "push_state", Role.SAVE_STATE, Activity.PUSH_STATE, True
    leftover: Leftover
    file: str
    """From the root module."""

    def commands(self, place: RunContext) -> list[Command]:
        return [
            Command(place.engine("state", "pull"), BACKUP),
            Command(place.engine("state", "push", place.file(self.file))),
        ]


class Rewind(Operation, frozen=True):
    """Putting the old values of failed updates back in state, so that the next plan makes them again."""

    name, role, activity, needs_apply = "rewind", Role.REWIND, Activity.REWIND, True
    addresses: tuple[Address, ...]
    flags: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    """For the plan that first shows whether it is needed."""

    def commands(self, place: RunContext) -> list[Command]:
        arguments = ("--", *shown) if (shown := without_values(self.arguments)) else ()
        return [Command((*place.tfmend, "rewind", *place.evidence_flags, *self.flags, *arguments))]


class Taint(Operation, frozen=True):
    name, role, activity = "taint", Role.TAINT, Activity.TAINT
    addresses: tuple[Address, ...]

    def commands(self, place: RunContext) -> list[Command]:
        return [Command(place.engine("taint", str(address))) for address in self.addresses]


class MakePlan(Operation, frozen=True):
    name, role, activity = "plan", Role.PLAN, Activity.RECOVER
    replace: tuple[Address, ...]
    arguments: tuple[str, ...] = ()
    serially: bool = False
    """With -parallelism=1, against the -replace race."""

    @property
    def flags(self) -> tuple[str, ...]:
        flags = (*(f"-replace={each}" for each in self.replace), *self.arguments)
        return (*flags, "-parallelism=1") if self.serially else flags

    @property
    def is_targeted(self) -> bool:
        return any(flag_name(each) == "target" for each in self.arguments)

    def commands(self, place: RunContext) -> list[Command]:
        return [Command(place.engine("plan", *self.flags, f"-out={place.file(RECOVERY_PLAN)}"))]


class ApplyRemotely(Operation, frozen=True):
    """The plan and the apply as one run of a service, which refuses -parallelism and may refuse -out."""

    name, role = "apply_remotely", Role.PLAN
    plan: MakePlan

    def commands(self, place: RunContext) -> list[Command]:
        return [Command(place.engine("apply", *MakePlan(self.plan.replace, self.plan.arguments).flags))]


class PlanByTaint(Operation, frozen=True):
    """The advice that stands where the plan would, when its flags do not fit on a command line."""

    name, role = "by_hand", Role.PLAN


class PlanAsUsual(Operation, frozen=True):
    name, role = "notice", Role.PLAN
    has_unknowns: bool
    needs_fix: bool = False
    cause_is_unknown: bool = False
    was_a_destroy: bool = False


class Verify(Operation, frozen=True):
    name, role = "verify", Role.VERIFY
    flags: tuple[str, ...]

    def commands(self, place: RunContext) -> list[Command]:
        return [Command((*place.tfmend, "verify", RECOVERY_PLAN, *place.evidence_flags, *self.flags))]


class ApplyPlan(Operation, frozen=True):
    name, role, activity, needs_apply = "apply", Role.APPLY, Activity.RECOVER, True
    arguments: tuple[str, ...] = ()

    def commands(self, place: RunContext) -> list[Command]:
        return [Command(place.engine("apply", *self.arguments, place.file(RECOVERY_PLAN)))]


class RecordApply(Operation, frozen=True):
    """The receipts for an apply that a person ran themselves. The executor's own apply leaves the same."""

    name, role, needs_apply = "record", Role.RECORD, True

    def commands(self, place: RunContext) -> list[Command]:
        return [Command((*place.tfmend, "applied", RECOVERY_PLAN, "--engine", place.program))]


class Invoke(Operation, frozen=True):
    """One lost action. The engine takes one a command, and none beside -replace."""

    name, role, activity, needs_apply = "invoke", Role.INVOKE, Activity.RECOVER, True
    action_call: ActionCall
    arguments: tuple[str, ...] = ()
    after_unknown: ActionCall | None = None
    """One that was to run first, and may not have."""

    @property
    def flags(self) -> tuple[str, ...]:
        action, caller = self.action_call
        return (f"-invoke={action}", *([f"-target={caller}"] if caller else ()), *self.arguments)

    def commands(self, place: RunContext) -> list[Command]:
        return [Command(place.engine("apply", *self.flags))]


class CheckSavedPlan(Operation, frozen=True):
    """Checking that a plan which is still fresh passes over no loss, before it is applied. It is never printed."""

    role = Role.VERIFY
