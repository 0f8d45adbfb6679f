"""A plan, whichever form it came in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, Protocol

from msgspec import Struct

from tfmend.read.actions import Invocation
from tfmend.read.address import Address
from tfmend.read.config.modules import Config
from tfmend.read.engines import EngineVersion
from tfmend.read.state import State
from tfmend.read.values import AttributePath, Delta, deltas


class Action(Enum):
    NO_OP = "no-op"
    CREATE = "create"
    UPDATE = "update"
    DELETE = "delete"
    FORGET = "forget"
    DESTROY_FIRST = "delete, then create"
    CREATE_FIRST = "create, then delete"
    REPLACE = "replace"  # a -json log does not say which half comes first
    CREATE_AND_FORGET = "create, then forget"
    FORGET_AND_CREATE = "forget, then create"
    UNRECOGNISED = "unrecognised"


REPLACING = (
    Action.CREATE_FIRST,
    Action.DESTROY_FIRST,
    Action.REPLACE,
    Action.CREATE_AND_FORGET,
    Action.FORGET_AND_CREATE,
)
CREATING = (Action.CREATE, *REPLACING)
REMOVING = (Action.DELETE, Action.FORGET)


class Reason(Enum):
    OTHER = "other"
    TAINTED = "tainted"
    REQUESTED = "requested"
    CANNOT_UPDATE = "cannot update"
    TRIGGERED = "triggered"


class Details(Struct, frozen=True):
    deltas: tuple[Delta, ...]
    after: Mapping[str, Any]
    before: Mapping[str, Any] | None = None
    """None where the plan shows only what changes."""

    def decode(self) -> "Details":
        return self

    @property
    def changing(self) -> list[Delta]:
        """The deltas that really change an attribute."""
        return [each for each in self.deltas if each.path and not each.cosmetic]

    def touching(self, path: AttributePath) -> list[Delta]:
        return [each for each in self.deltas if each.touches(path)]


def details_of(before: Any, after: Any) -> Details:
    """From both sides in full, as a saved plan holds them in either form."""
    old, new = (each if isinstance(each, dict) else {} for each in (before, after))
    return Details(tuple(deltas(before, after)), new, old)


class Values(Protocol):
    """A change's values, which are most of a plan's size, as the plan's form encodes them."""

    def decode(self) -> Details: ...


class Contents(Protocol):
    """The parts of a saved plan that are large and seldom needed."""

    def prior(self) -> State: ...
    def secrets(self) -> Iterable[Any]: ...


class Change(Struct, frozen=True):
    action: Action
    reason: Reason = Reason.OTHER
    before_id: str | None = None
    moved_from: Address | None = None
    forced: tuple[AttributePath, ...] | None = None
    """Attributes whose change forces the replacement. None when the evidence does not show them."""
    values: Values | None = None
    imports: bool = False

    @property
    def acts(self) -> bool:
        return self.action is not Action.NO_OP

    @property
    def is_dropped(self) -> bool:
        """Whether its trigger fired and the engine still planned no replacement, as in the -replace race."""
        return self.reason is Reason.TRIGGERED and self.action in (Action.NO_OP, Action.UPDATE)

    def details(self) -> Details | None:
        return self.values.decode() if self.values else None


class Coverage(Enum):
    WHOLE = "every instance is in the plan or needs no change"
    TARGETED = "-target, -exclude, -destroy or -refresh-only left changes out"
    FRAGMENT = "part of the plan is missing from the evidence"
    INFERRED = "there is no plan, only what the log shows being done"


@dataclass(frozen=True, eq=False)
class Plan:
    source: str
    changes: Mapping[Address, Change]
    coverage: Coverage = Coverage.WHOLE
    lists_no_ops: bool = True
    deposed: Mapping[Address, frozenset[str]] = field(default_factory=dict)
    """Keys of objects that were deposed already. An empty key stands for one that the evidence does not name."""
    forgets_deposed: frozenset[Address] = frozenset()
    """The instances whose deposed objects it forgets, and so does not destroy."""
    providers: Mapping[Address, str] = field(default_factory=dict)
    """The provider configuration of each instance and read, as in provider["HOST/NAMESPACE/aws"].west."""
    invocations: tuple[Invocation, ...] | None = ()
    """None when this form of the plan does not show them all."""
    contents: Contents | None = None
    config: Config | None = None
    config_digest: str = ""
    """For `show -json`, which holds only an outline of the configuration: a digest of that outline."""
    engine: EngineVersion = EngineVersion()  # noqa: RUF009
    lineage: str = ""
    serial: int | None = None
    workspace: str | None = None
    backend: str = ""
    targets: tuple[str, ...] = ()
    destroys: bool = False
    """It was made with -destroy."""
    only_refreshes: bool = False
    """It was made with -refresh-only."""
    reads: frozenset[Address] = frozenset()
    """The data sources that are read during the apply."""
    outputs: frozenset[str] = frozenset()
    """The root outputs that it changes, apart from the note."""
    removes_note: bool = False
    saves_a_refresh: bool = False
    """It only refreshes, and found drift."""
    digest: str = ""
    """Of its file, which tells it from any other plan. Empty for one that a log printed."""
    drift: Mapping[Address, Change] = field(default_factory=dict)
    """What its refresh found changed. Read only from the binary form, which has a serial to place that by."""
    variables: Mapping[str, Any] | None = None
    has_ephemeral_variables: bool = False
    saved_at: float | None = None
    made_at: float | None = None
    """By its own word, to the second. Unlike a file's time, it survives a copy."""

    def prior(self) -> State | None:
        """The state that it was made from, after the refresh."""
        return self.contents.prior() if self.contents else None

    def secrets(self) -> Iterable[Any]:
        return self.contents.secrets() if self.contents else ()

    @cached_property
    def acting(self) -> dict[Address, Change]:
        return {address: change for address, change in self.changes.items() if change.acts}

    @cached_property
    def moves(self) -> dict[Address, Address]:
        """Old address to new."""
        return {change.moved_from: new for new, change in self.changes.items() if change.moved_from}

    @property
    def is_empty(self) -> bool:
        """Whether it does nothing, unless that is to remove the note."""
        imports = any(each.imports for each in self.changes.values())
        changes_more = self.reads or self.outputs or self.saves_a_refresh
        return not (self.acting or self.moves or imports or self.deposed or self.invocations or changes_more)

    @property
    def invoked_by_flag(self) -> list[Address]:
        """The actions that -invoke named."""
        return [invocation.action for invocation in self.invocations or () if invocation.trigger is None]

    @cached_property
    def additions(self) -> int:
        """As the engine's summary counts them."""
        return sum(change.action in CREATING for change in self.changes.values())

    def outline(self) -> dict[Address, tuple[Action, bool]]:
        """What any two forms of one plan agree on."""
        return {
            address: (Action.REPLACE, change.reason is Reason.TRIGGERED)
            if change.action in REPLACING
            else (change.action, False)
            for address, change in self.changes.items()
            if change.action not in (Action.NO_OP, Action.FORGET)
        }
