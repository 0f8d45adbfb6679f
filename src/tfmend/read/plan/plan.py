"""The records that describe a plan, whichever form it came in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from tfmend.read.actions import Invocation
from tfmend.read.address import Address
from tfmend.read.config.modules import Config
from tfmend.read.engines import EngineVersion
from tfmend.read.state import State
from tfmend.read.values import AttributePath, Delta, deltas


class Action(Enum):
    """What a plan does to one resource instance. For Terraform's `action` blocks, see read/actions.py."""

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
    """Why a plan replaces an instance. REQUESTED is -replace, and TRIGGERED is replace_triggered_by."""

    OTHER = "other"
    TAINTED = "tainted"
    REQUESTED = "requested"
    CANNOT_UPDATE = "cannot update"
    TRIGGERED = "triggered"


class Details(Struct, frozen=True):
    """The decoded values of one change: what differs, and the attributes after and before."""

    deltas: tuple[Delta, ...]
    after: Mapping[str, Any]
    before: Mapping[str, Any] | None = None
    """None for a plan printed in a log, which leaves out most attributes that do not change."""

    def decode(self) -> "Details":
        """Lets values that are already decoded serve as `Values`."""
        return self

    @property
    def changing(self) -> list[Delta]:
        """The deltas that really change an attribute, which leaves out swaps between null and empty."""
        return [delta for delta in self.deltas if delta.path and not delta.cosmetic]

    def touching(self, path: AttributePath) -> list[Delta]:
        """The deltas at, inside or around that path."""
        return [delta for delta in self.deltas if delta.touches(path)]


def details_of(before: Any, after: Any) -> Details:
    """The details of a change whose old and new values are both known in full, as in a saved plan or `show -json`."""
    old, new = (side if isinstance(side, dict) else {} for side in (before, after))
    return Details(tuple(deltas(before, after)), new, old)


class Values(Protocol):
    """A change's values, still encoded. They are most of a plan's size, so they are decoded only when needed."""

    def decode(self) -> Details: ...


class Contents(Protocol):
    """The parts of a saved plan that are large and seldom needed."""

    def prior(self) -> State: ...
    def secrets(self) -> Iterable[Any]: ...


class Change(Struct, frozen=True):
    """What a plan does to one resource instance, and why."""

    action: Action
    reason: Reason = Reason.OTHER
    before_id: str | None = None
    """The id of the object before the change. None if there was no object, or the evidence shows no id."""
    moved_from: Address | None = None
    forced: tuple[AttributePath, ...] | None = None
    """Attributes whose change forces the replacement. None when the evidence does not show them."""
    values: Values | None = None
    imports: bool = False
    import_target: str | None = None
    """The import block's `id`, or its `identity` as text. None if the evidence shows neither."""

    @property
    def acts(self) -> bool:
        return self.action is not Action.NO_OP

    @property
    def is_dropped(self) -> bool:
        """Whether replace_triggered_by fired and the engine still planned no replacement.

        That is an engine bug: see `EngineVersion.has_replace_race`.
        """
        return self.reason is Reason.TRIGGERED and self.action in (Action.NO_OP, Action.UPDATE)

    def details(self) -> Details | None:
        return self.values.decode() if self.values else None


def import_target_of(id_: str | None, identity: object) -> str | None:
    """An import block's `id` or `identity`, spelt the same for a saved plan and for its `show -json`."""
    return id_ or (msgspec.json.encode(identity, order="sorted").decode() if identity else None)


class Coverage(Enum):
    """Whether the absence of an instance from a plan means that the instance needed no change. Only WHOLE does."""

    WHOLE = "every instance is in the plan or needs no change"
    TARGETED = "-target, -exclude, -destroy or -refresh-only left changes out"
    FRAGMENT = "part of the plan is missing from the evidence"
    INFERRED = "there is no plan, only what the log shows being done"


@dataclass(frozen=True, eq=False)
class Plan:
    """A plan. A field that the plan's form does not show keeps its default."""

    source: str
    """The name to show for this plan in messages."""
    changes: Mapping[Address, Change]
    """The change of each managed resource instance's current object."""
    coverage: Coverage = Coverage.WHOLE
    lists_no_ops: bool = True
    """Whether unchanged instances are in `changes` too. They are not for a plan that was read from a log."""
    deposed: Mapping[Address, frozenset[str]] = field(default_factory=dict)
    """The keys of objects that were deposed before this plan. A key is empty if the evidence does not name it."""
    forgets_deposed: frozenset[Address] = frozenset()
    """The instances whose deposed objects the plan forgets instead of destroying."""
    providers: Mapping[Address, str] = field(default_factory=dict)
    """The provider configuration of each resource and data source, such as provider["HOST/NAMESPACE/aws"].west."""
    invocations: tuple[Invocation, ...] | None = ()
    """The actions that the plan will run. None when this form of the plan does not show them all."""
    contents: Contents | None = None
    config: Config | None = None
    """The configuration that the plan was made from. Only a saved plan file holds it."""
    config_digest: str = ""
    """A digest of the `configuration` in `show -json`, which holds only an outline of the real one."""
    engine: EngineVersion = EngineVersion()  # noqa: RUF009
    lineage: str = ""
    serial: int | None = None
    workspace: str | None = None
    backend: str = ""
    targets: tuple[str, ...] = ()
    """The plan's -target and -exclude flags, as they would be typed."""
    destroys: bool = False
    """The plan was made with -destroy."""
    only_refreshes: bool = False
    """The plan was made with -refresh-only."""
    reads: frozenset[Address] = frozenset()
    """The data sources that are read during the apply."""
    outputs: frozenset[str] = frozenset()
    """The root outputs that the plan changes, except tfmend's own note."""
    removes_note: bool = False
    """The plan removes tfmend's note (see read/note.py) from the state."""
    saves_a_refresh: bool = False
    """The plan only refreshes, and it found drift that applying it would write to the state."""
    digest: str = ""
    """A digest of the plan's file, which identifies the plan. Empty for a plan that was read from a log."""
    drift: Mapping[Address, Change] = field(default_factory=dict)
    """The changes made outside the engine that the plan's refresh found.

    They are read only from a saved plan file, since only that form has a serial that says when they were found.
    """
    variables: Mapping[str, Any] | None = None
    """The values of the root variables. None for a plan from a log. For `show -json`, defaults are left out."""
    has_ephemeral_variables: bool = False
    saved_at: float | None = None
    """The modification time of the plan's file, in seconds since 1970."""
    made_at: float | None = None
    """The timestamp inside the plan, in whole seconds since 1970. Unlike `saved_at`, it survives a copy."""

    def prior(self) -> State | None:
        """The state that the plan was made from, after the refresh. None for a plan that was read from a log."""
        return self.contents.prior() if self.contents else None

    def secrets(self) -> Iterable[Any]:
        """The values that the plan marks as sensitive."""
        return self.contents.secrets() if self.contents else ()

    @cached_property
    def acting(self) -> dict[Address, Change]:
        """The changes that are not no-ops."""
        return {address: change for address, change in self.changes.items() if change.acts}

    @cached_property
    def moves(self) -> dict[Address, Address]:
        """The new address of each instance that the plan moves, by its old address."""
        return {change.moved_from: new for new, change in self.changes.items() if change.moved_from}

    @property
    def is_empty(self) -> bool:
        """Whether the plan does nothing. Removing tfmend's note does not count as doing something."""
        imports = any(change.imports for change in self.changes.values())
        changes_more = self.reads or self.outputs or self.saves_a_refresh
        return not (self.acting or self.moves or imports or self.deposed or self.invocations or changes_more)

    @property
    def invoked_by_flag(self) -> list[Address]:
        """The actions that -invoke named."""
        return [invocation.action for invocation in self.invocations or () if invocation.trigger is None]

    @cached_property
    def additions(self) -> int:
        """The number that the engine's summary prints before "to add"."""
        return sum(change.action in CREATING for change in self.changes.values())

    def outline(self) -> dict[Address, tuple[Action, bool]]:
        """Each changing instance's action, and whether replace_triggered_by caused it.

        Every form of a plan shows this much, so equal outlines tell that a log and a saved file may be of one plan.
        """
        return {
            address: (Action.REPLACE, change.reason is Reason.TRIGGERED)
            if change.action in REPLACING
            else (change.action, False)
            for address, change in self.changes.items()
            if change.action not in (Action.NO_OP, Action.FORGET)
        }
