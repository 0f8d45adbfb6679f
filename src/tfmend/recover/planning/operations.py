"""The operations that a recovery is made of, and the context in which their commands run.

planner.py chooses the operations, report/steps.py prints them, and recover/steps/ carries them out.
"""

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

BACKUP = "backend-before-push.tfstate.backup"


@dataclass(frozen=True)
class RunContext:
    """Where a recovery's commands run, and with which programs. Variables of this type are called `place`."""

    folder: PurePath
    """The root module's folder, as the user named it."""
    absolute: PurePath
    program: str
    """The engine: terraform, tofu or terragrunt, or a path to one of them."""
    workspace: str | None = None
    tfmend: tuple[str, ...] = ("tfmend",)
    """The command that starts tfmend itself."""
    evidence_flags: tuple[str, ...] = ()
    """The flags, such as --plan and --log, that name the same evidence from inside `folder`. Never --state."""
    unprinted: tuple[str, ...] = ()
    """The names of the variables that --var gave. `evidence_flags` leaves them out, since a value may be a secret."""
    runs_remotely: bool = False
    """Whether a service such as HCP Terraform may make and apply the plans, and not the engine on this machine."""

    @property
    def env(self) -> Mapping[str, str]:
        # Unlike `workspace select`, this leaves the user's own selection alone.
        return {"TF_WORKSPACE": self.workspace} if self.workspace else {}

    @property
    def is_terragrunt(self) -> bool:
        return PurePath(self.program).name.startswith(TERRAGRUNT)

    def engine(self, command: str, *arguments: str) -> tuple[str, ...]:
        """The command line for an engine command, without any -var, so that it can be printed."""
        has_no_shortcut = self.is_terragrunt and command in ("taint", "untaint")
        return (self.program, *(("run", "--") if has_no_shortcut else ()), command, *without_values(arguments))

    def relative(self, name: str) -> str:
        return relpath(name, self.folder)

    def file(self, name: str) -> str:
        """The path to give the engine for a file. It is absolute under Terragrunt, which runs the engine in a cache."""
        return str(self.absolute / name) if self.is_terragrunt else name


class Role(StrEnum):
    """The part of a recovery that an operation belongs to."""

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
    """One step of a recovery, as data. `commands` gives the command lines that would carry it out by hand."""

    name: ClassVar[str]
    role: ClassVar[Role]
    activity: ClassVar[Activity | None] = None
    """Set if tfmend can run the operation itself. blockers.py says which leftovers block each activity."""
    needs_apply: ClassVar[bool] = False
    """Whether a script runs the operation only if that script was made with `tfmend commands --apply`."""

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
    """Pushing the state that a failed apply could not save, which is usually errored.tfstate."""

    name, role, activity, needs_apply = "push_state", Role.SAVE_STATE, Activity.PUSH_STATE, True
    leftover: Leftover
    file: str
    """The file's path, relative to the root module."""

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
    """The engine flags for the plan that first shows whether the rewind is needed."""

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
    """Whether to plan with -parallelism=1. Some engines can drop triggers when they plan -replace in parallel."""

    @property
    def flags(self) -> tuple[str, ...]:
        flags = (*(f"-replace={address}" for address in self.replace), *self.arguments)
        return (*flags, "-parallelism=1") if self.serially else flags

    @property
    def is_targeted(self) -> bool:
        return any(flag_name(flag) == "target" for flag in self.arguments)

    def commands(self, place: RunContext) -> list[Command]:
        return [Command(place.engine("plan", *self.flags, f"-out={place.file(RECOVERY_PLAN)}"))]


class ApplyRemotely(Operation, frozen=True):
    """The plan and the apply as one remote run, as in HCP Terraform, which refuses -parallelism and may refuse -out."""

    name, role = "apply_remotely", Role.PLAN
    plan: MakePlan

    def commands(self, place: RunContext) -> list[Command]:
        return [Command(place.engine("apply", *MakePlan(self.plan.replace, self.plan.arguments).flags))]


class PlanByTaint(Operation, frozen=True):
    """The advice to use --strategy taint. It takes the plan's place if the -replace flags do not fit on one line."""

    name, role = "by_hand", Role.PLAN


class PlanAsUsual(Operation, frozen=True):
    """The advice to plan and apply as usual, when the recovery has nothing to replace, rewind or invoke."""

    name, role = "notice", Role.PLAN
    has_unknowns: bool
    needs_fix: bool = False
    cause_is_unknown: bool = False
    was_a_destroy: bool = False


class Verify(Operation, frozen=True):
    """Checking the new plan before it is applied, as `tfmend verify` does."""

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
    """Running `tfmend applied` after an apply by hand. tfmend's own apply writes the same records."""

    name, role, needs_apply = "record", Role.RECORD, True

    def commands(self, place: RunContext) -> list[Command]:
        return [Command((*place.tfmend, "applied", RECOVERY_PLAN, "--engine", place.program))]


class Invoke(Operation, frozen=True):
    """Invoking one lost action. The engine takes one -invoke in a command, and none together with -replace."""

    name, role, activity, needs_apply = "invoke", Role.INVOKE, Activity.RECOVER, True
    action_call: ActionCall
    arguments: tuple[str, ...] = ()
    after_unknown: ActionCall | None = None
    """An action that was to run before this one, and of which tfmend cannot tell whether it ran."""

    @property
    def flags(self) -> tuple[str, ...]:
        action, caller = self.action_call
        return (f"-invoke={action}", *([f"-target={caller}"] if caller else ()), *self.arguments)

    def commands(self, place: RunContext) -> list[Command]:
        return [Command(place.engine("apply", *self.flags))]


class CheckSavedPlan(Operation, frozen=True):
    """Checking that a fresh plan from --plan leaves out nothing that is lost. No report or script prints this step."""

    role = Role.VERIFY
