"""Whether what happened to an object fires a reference to it, in three values."""

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Any

from msgspec import Struct

from tfmend.read.config.resource_block import ResourceBlock
from tfmend.read.engines import EngineVersion
from tfmend.read.plan.plan import Action, Change
from tfmend.read.values import AttributePath, Delta


class Chance(IntEnum):
    """No, maybe or yes. They are ordered, so that `max` is "either" and `min` is "both"."""

    NO = 0
    MAYBE = 1
    YES = 2


NO, MAYBE, YES = Chance.NO, Chance.MAYBE, Chance.YES

_REPLACING = (Action.DESTROY_FIRST, Action.CREATE_FIRST, Action.REPLACE, Action.FORGET_AND_CREATE)
_MAPS = {
    "aws": ("tags", "tags_all"),
    "azurerm": ("tags",),
    "google": ("labels", "effective_labels", "terraform_labels"),
    "null": ("triggers",),
    "random": ("keepers",),
    "time": ("triggers",),
}
_USUALLY_MAPS = ("tags", "tags_all", "labels")


class ObjectDiff(Struct, frozen=True):
    """What happened to one object, or will. A plan, a pair of states and the forecast each give one."""

    created: Chance = NO
    """Where there was none."""
    replaced: Chance = NO
    updated: Chance = NO
    differs: Callable[[AttributePath], Chance] = lambda _: YES
    """Whether the value at a path changed with it. Asked only when needed, since that decodes values."""


def fires(diff: ObjectDiff, path: AttributePath, engine: EngineVersion) -> Chance:
    """Whether it fires a reference to that path of the object. An empty path is the whole object."""
    chance = max(diff.replaced, diff.updated)
    if chance and path:
        chance = min(chance, diff.differs(path))
    if diff.created:
        return max(chance, min(diff.created, {True: YES, False: NO, None: MAYBE}[engine.fires_on_create]))
    return chance


def planned_diff(change: Change) -> ObjectDiff:
    if change.action is Action.UNRECOGNISED:
        return ObjectDiff(updated=MAYBE)
    created, updated = (YES if change.action is each else NO for each in (Action.CREATE, Action.UPDATE))
    return ObjectDiff(created, YES if change.action in _REPLACING else NO, updated, partial(_differs_in, change))


def _differs_in(change: Change, path: AttributePath) -> Chance:
    details = change.details()
    if details is None:
        return MAYBE if path != ("id",) else NO if change.action is Action.UPDATE else YES
    return max((reaches(each, path) for each in details.deltas), default=NO)


def reaches(delta: Delta, path: AttributePath) -> Chance:
    """Whether the delta changes the value at that path."""
    return NO if not delta.touches(path) else YES if delta.exact or len(path) <= len(delta.path) else MAYBE


def replacement_diff(block: ResourceBlock | None) -> ObjectDiff:
    """A replacement whose values are not known: a new object has a new id and the same arguments."""
    return ObjectDiff(
        replaced=YES, differs=lambda path: NO if is_argument(block, path) else YES if path == ("id",) else MAYBE
    )


def is_argument(block: ResourceBlock | None, path: AttributePath) -> bool | None:
    """Whether the configuration sets it, and not the provider."""
    if block is None:
        return False if path[:1] == ("id",) else None
    return not path or path[0] in block.arguments


def is_map(type_: str, attribute: str) -> Chance:
    """Whether a provider's attribute is a map. Its type is in a schema that tfmend does not have."""
    return YES if attribute in _MAPS.get(type_.partition("_")[0], ()) else MAYBE if attribute in _USUALLY_MAPS else NO


def can_follow(kind: Any, steps: AttributePath, dotted: tuple[bool, ...]) -> bool:
    """Whether a reference gets into a value of that type. `.name` goes only into an object, `["name"]` into a map."""
    for step, is_dotted in zip(steps, dotted, strict=True):
        match kind:
            case ["object", dict(attributes)] if is_dotted:
                kind = attributes.get(step)
            case ["map" | "list", element] if not is_dotted:
                kind = element
            case ["object" | "map" | "list", _]:
                return False
            case _:
                break
    return True
