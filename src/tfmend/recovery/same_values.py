"""Whether a change in a new plan gives its object the values that were approved, or those that it has."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple

from tfmend.address import Address
from tfmend.evidence.config.model import EVERYTHING, ResourceBlock
from tfmend.evidence.config.modules import Config
from tfmend.evidence.config.reach import Reaches
from tfmend.evidence.plan.model import Action, Change, Details, Plan
from tfmend.evidence.planned_values import is_planned
from tfmend.evidence.values import HIDDEN, AttributePath, Delta, Marker, deltas, is_empty, leaves, plain
from tfmend.recovery.variables import differing

Values = Mapping[str, Any]


class Comparison(NamedTuple):
    """Names of attributes."""

    other: list[str]
    unseen: list[str]
    """Unknown or hidden on one side, so that only their sources can be compared."""
    alike: list[str]
    """The same but for a spelling or a default, or null on both sides, as a write-only argument is."""


def compare(change: Change, details: Details, expected: Values, arguments: Collection[str] | None) -> Comparison:
    """The attributes that are not plainly as expected. With no `arguments`, any attribute may be one."""
    found = Comparison([], [], [])
    changed = {each.path[0] for each in details.changing}
    for name, value in details.after.items():
        new, old, is_argument = plain(value), plain(expected[name]), arguments is None or name in arguments
        if change.action is Action.UPDATE and name not in changed:
            if is_argument and new is None:
                found.alike.append(name)
        elif not (is_planned(old, new) or is_planned(new, old)):
            if is_argument or not is_empty(new):  # what a provider leaves empty in a plan, a refresh may fill in
                found.other.append(name)
        elif is_argument and any(isinstance(leaf, Marker) for _, leaf in leaves([old, new])):
            found.unseen.append(name)
        elif is_argument and (new is None or any(not each.cosmetic for each in deltas(old, new))):
            found.alike.append(name)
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


class Sources:
    """Whether the code and the variables behind an argument of a new plan are as they were in an earlier one."""

    def __init__(self, plan: Plan, config: Config | None, edited_at: float | None) -> None:
        self._plan, self._config, self._edited_at = plan, config, edited_at
        self._reaches = cache(Reaches)
        self._other_variables = cache(self._differing)

    def are_as_in(self, earlier: Plan, former: Address, address: Address, argument: str = "") -> bool | None:
        """Whether they are as in that plan. None where the evidence cannot show."""
        now = self._reaches(self._config).of(address, argument) if self._config else None
        if now is None:
            return None
        if earlier.variables is not None and not now.variables.isdisjoint(self._other_variables(earlier)):
            return False
        if earlier.config:
            reaches = self._reaches(earlier.config)
            then = reaches.of(address, argument) or reaches.of(former, argument)
            return then and then.code == now.code
        # Only a saved plan holds its configuration. For any other, the files must be older than it.
        is_unedited = self._edited_at and earlier.saved_at and self._edited_at <= earlier.saved_at
        return True if is_unedited and (earlier.variables is not None or not now.variables) else None

    def _differing(self, earlier: Plan) -> set[str]:
        return set(differing(earlier.variables or {}, self._plan.variables or {}, self._config))
