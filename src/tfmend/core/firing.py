"""Does a change of an object fire a replace_triggered_by that refers to it?

    # aws_api_gateway_rest_api.orders will be updated in-place
      ~ body = "v1" -> "v2"

That replaces aws_api_gateway_deployment.orders if its trigger is `aws_api_gateway_rest_api.orders` or the API's `body`,
but not if it is the API's `id`. The answer is MAYBE when the evidence does not show which attributes change.
"""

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
"""The replacements that fire a trigger. Terraform's "create, then forget" does not."""
_MAPS = {
    "aws": ("tags", "tags_all"),
    "azurerm": ("tags",),
    "google": ("labels", "effective_labels", "terraform_labels"),
    "null": ("triggers",),
    "random": ("keepers",),
    "time": ("triggers",),
}
"""By provider, the attributes that are known to be maps."""
_USUALLY_MAPS = ("tags", "tags_all", "labels")


class ObjectDiff(Struct, frozen=True):
    """What happened to one object, or will happen. It can come from a plan, from two states or from a prediction."""

    created: Chance = NO
    """Whether the object is created at an address that had none."""
    replaced: Chance = NO
    updated: Chance = NO
    differs: Callable[[AttributePath], Chance] = lambda _: YES
    """Whether the value at a path changes. It is a function because decoding values is slow and seldom needed."""


def fires(diff: ObjectDiff, path: AttributePath, engine: EngineVersion) -> Chance:
    """Whether the diff fires a reference to that path of the object. An empty path is the whole object."""
    chance = max(diff.replaced, diff.updated)
    if chance and path:
        chance = min(chance, diff.differs(path))
    if diff.created:
        return max(chance, min(diff.created, {True: YES, False: NO, None: MAYBE}[engine.fires_on_create]))
    return chance


def planned_diff(change: Change) -> ObjectDiff:
    """The diff that a plan's change stands for."""
    if change.action is Action.UNRECOGNISED:
        return ObjectDiff(updated=MAYBE)
    created, updated = (YES if change.action is action else NO for action in (Action.CREATE, Action.UPDATE))
    return ObjectDiff(created, YES if change.action in _REPLACING else NO, updated, partial(_differs_in, change))


def _differs_in(change: Change, path: AttributePath) -> Chance:
    """Whether the change alters the value at that path. A -json log has no values, and can only tell for the id."""
    details = change.details()
    if details is None:
        return MAYBE if path != ("id",) else NO if change.action is Action.UPDATE else YES
    return max((reaches(delta, path) for delta in details.deltas), default=NO)


def reaches(delta: Delta, path: AttributePath) -> Chance:
    """Whether the delta changes the value at that path."""
    return NO if not delta.touches(path) else YES if delta.exact or len(path) <= len(delta.path) else MAYBE


def replacement_diff(block: ResourceBlock | None) -> ObjectDiff:
    """The diff of a replacement whose values are not known: the id changes, and the arguments do not."""
    return ObjectDiff(
        replaced=YES, differs=lambda path: NO if is_argument(block, path) else YES if path == ("id",) else MAYBE
    )


def is_argument(block: ResourceBlock | None, path: AttributePath) -> bool | None:
    """Whether the configuration sets the value at that path, and not the provider. None if that is not known."""
    if block is None:
        return False if path[:1] == ("id",) else None
    return not path or path[0] in block.arguments


def is_map(type_: str, attribute: str) -> Chance:
    """Whether an attribute is a map. tfmend has no provider schemas, so it goes by well-known names."""
    return YES if attribute in _MAPS.get(type_.partition("_")[0], ()) else MAYBE if attribute in _USUALLY_MAPS else NO


def can_follow(kind: Any, steps: AttributePath, dotted: tuple[bool, ...]) -> bool:
    """Whether the engine can follow these steps into a value of type `kind`.

    `.name` goes only into an object, and `["name"]` only into a map or a list. An unknown type is taken to allow
    either.
    """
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
