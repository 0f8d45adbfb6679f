"""Whether a change in a new plan gives its object the values that were approved, or those that it has."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

from tfmend.read.config.resource_block import EVERYTHING, ResourceBlock
from tfmend.read.plan.plan import Action, Change, Details
from tfmend.read.values import HIDDEN, AttributePath, Delta, Marker, is_empty, is_planned, leaves, plain

Values = Mapping[str, Any]


class Comparison(NamedTuple):
    """Names of attributes."""

    other: list[str]
    unknown: list[str]
    """The arguments that are unknown or hidden on one side, so that only their code and inputs can be compared."""


def compare(change: Change, details: Details, expected: Values, arguments: Collection[str] | None) -> Comparison:
    """The attributes that are not plainly as expected. With no `arguments`, any attribute may be one."""
    found = Comparison([], [])
    changed = {delta.path[0] for delta in details.changing}
    for name, value in details.after.items():
        new, old, is_argument = plain(value), plain(expected[name]), arguments is None or name in arguments
        if change.action is Action.UPDATE and name not in changed:
            continue
        if not (is_planned(old, new) or is_planned(new, old)):
            if is_argument or not is_empty(new):  # what a provider leaves empty in a plan, a refresh may fill in
                found.other.append(name)
        elif is_argument and any(isinstance(leaf, Marker) for _, leaf in leaves([old, new])):
            found.unknown.append(name)
    return found


def present_values(details: Details, block: ResourceBlock | None, unknown: Collection[str]) -> Values:
    """The values that it has. A new object takes an ignored argument from the configuration, so that is hidden."""
    ignored = block.ignored | block.partly_ignored if block else frozenset()
    if not details.before or EVERYTHING in ignored:
        ignored = frozenset(details.after)
    return defaultdict(lambda: None, {**(details.before or {}), **dict.fromkeys((*ignored, *unknown), HIDDEN)})


def approved_values(held: Change, present: Values) -> Values:
    """The values that a change was to give. A printed plan shows only what changes, and a -json log none."""
    details = held.details()
    if details is None:
        return defaultdict(lambda: HIDDEN)
    if details.before is not None:
        return defaultdict(lambda: None, details.after)
    values = {} if held.action is Action.CREATE else dict(present)
    for delta in details.deltas:
        values = _with(values, delta.path, delta.after)
    # Nor does it show what stays, once the old object is gone.
    return defaultdict(lambda: None if present or held.action is Action.CREATE else HIDDEN, {**details.after, **values})


def _with(value: Any, path: AttributePath, new: Any) -> Any:
    if not path:
        return new
    inner = plain(value) if isinstance(plain(value), dict) else {}
    return {**inner, path[0]: _with(inner.get(path[0]), path[1:], new)}


def drifted(details: Details, held: Change, may_be_its_work: bool) -> list[str]:
    """The attributes that a new plan changes from another value than the approved plan found."""
    then = held.details()
    found = (each for each in details.changing if then and each.known and not _was_so(each, then, may_be_its_work))
    return list(dict.fromkeys(str(each.path[0]) for each in found))


def _was_so(delta: Delta, then: Details, may_be_its_work: bool) -> bool:
    path = tuple(takewhile(lambda step: isinstance(step, str), delta.path))  # a set's members change places
    touching = then.touching(path)
    same = (is_planned(each.before, delta.before) for each in touching if each.path == delta.path)
    return bool(touching) and (may_be_its_work or all(same))
