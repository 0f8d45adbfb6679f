"""Whether a change in a new plan gives its object the approved values, or the values that the object has now."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

from tfmend.read.config.resource_block import EVERYTHING, ResourceBlock
from tfmend.read.plan.plan import Action, Change, Details
from tfmend.read.values import HIDDEN, AttributePath, Delta, Marker, is_empty, is_planned, leaves, plain

Values = Mapping[str, Any]


class Comparison(NamedTuple):
    """The names of the attributes that did not plainly match."""

    other: list[str]
    """The attributes that get another value than expected."""
    unknown: list[str]
    """The arguments that are unknown or hidden on one side, so that only their code and inputs can be compared."""


def compare(change: Change, details: Details, expected: Values, arguments: Collection[str] | None) -> Comparison:
    """Compare the values that a change sets with the `expected` ones.

    `arguments` are the names that the block sets. If that is None, every attribute is treated as an argument.
    """
    comparison = Comparison([], [])
    changed = {delta.path[0] for delta in details.changing}
    for name, value in details.after.items():
        new, old, is_argument = plain(value), plain(expected[name]), arguments is None or name in arguments
        if change.action is Action.UPDATE and name not in changed:
            continue
        if not (is_planned(old, new) or is_planned(new, old)):
            if is_argument or not is_empty(new):  # a refresh may have filled in what a plan leaves empty
                comparison.other.append(name)
        elif is_argument and any(isinstance(leaf, Marker) for _, leaf in leaves([old, new])):
            comparison.unknown.append(name)
    return comparison


def present_values(details: Details, block: ResourceBlock | None, unknown: Collection[str]) -> Values:
    """The values that the object has now, as those to expect of its replacement.

    A new object takes an argument under ignore_changes from the configuration and not from the old object. Such
    arguments, and the `unknown` ones, are marked HIDDEN, so that their code is compared instead.
    """
    ignored = block.ignored | block.partly_ignored if block else frozenset()
    if not details.before or EVERYTHING in ignored:
        ignored = frozenset(details.after)
    return defaultdict(lambda: None, {**(details.before or {}), **dict.fromkeys((*ignored, *unknown), HIDDEN)})


def approved_values(approved: Change, present: Values) -> Values:
    """The values that an approved change was to set.

    A saved plan holds them all. A plan printed in a log shows only what changes, so the `present` values fill in the
    rest. A -json log shows none, so all are HIDDEN.
    """
    details = approved.details()
    if details is None:
        return defaultdict(lambda: HIDDEN)
    if details.before is not None:
        return defaultdict(lambda: None, details.after)
    values = {} if approved.action is Action.CREATE else dict(present)
    for delta in details.deltas:
        values = _with_value_at(values, delta.path, delta.after)
    # If the old object has been destroyed, nothing shows the values that were to stay the same.
    return defaultdict(
        lambda: None if present or approved.action is Action.CREATE else HIDDEN, {**details.after, **values}
    )


def _with_value_at(value: Any, path: AttributePath, new: Any) -> Any:
    if not path:
        return new
    inner = plain(value) if isinstance(plain(value), dict) else {}
    return {**inner, path[0]: _with_value_at(inner.get(path[0]), path[1:], new)}


def drifted(details: Details, approved: Change, run_may_have_changed_it: bool) -> list[str]:
    """The attributes that the new plan changes from another value than the one that the approved plan saw.

    If the failed apply may itself have changed the object, an attribute that it was to change has not drifted.
    """
    then = approved.details()
    deltas = (
        delta
        for delta in details.changing
        if then and delta.known and not _starts_from_the_same_value(delta, then, run_may_have_changed_it)
    )
    return list(dict.fromkeys(str(delta.path[0]) for delta in deltas))


def _starts_from_the_same_value(delta: Delta, then: Details, run_may_have_changed_it: bool) -> bool:
    # The path is cut at its first index, since the members of a set can change places.
    path = tuple(takewhile(lambda step: isinstance(step, str), delta.path))
    touching = then.touching(path)
    same = (is_planned(earlier.before, delta.before) for earlier in touching if earlier.path == delta.path)
    return bool(touching) and (run_may_have_changed_it or all(same))
