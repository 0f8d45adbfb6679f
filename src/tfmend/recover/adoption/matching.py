"""Whether an object outside the state is one that a planned create would have made."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from tfmend.read.plan.plan import Details
from tfmend.read.provider import Attributes, Listed
from tfmend.read.values import Marker, is_empty, is_planned


class Matches(NamedTuple):
    exact: list[Listed]
    near: list[tuple[Listed, tuple[str, ...]]]
    """Objects that may be half set up, each with the attributes that differ. They are named, and never imported."""


def known_values(planned: Mapping[str, Any], wanted: Attributes) -> dict[str, Any] | None:
    """The planned values of the `wanted` attributes, such as an identity's. None if a required one is not known."""
    known = {name: planned[name] for name in wanted if isinstance(planned.get(name), str | int) and planned[name] != ""}
    return known if all(name in known for name, is_required in wanted.items() if is_required) else None


def matches_among(listed: Sequence[Listed], planned: Mapping[str, Any], arguments: Collection[str]) -> Matches:
    """The listed objects that have every known planned value. `arguments` are the names that the block sets.

    A value that the provider filled in counts too, since that is where `default_tags` tell two environments apart.
    An attribute that no listed object reports, such as a secret's recovery_window_in_days, exists only in the state.
    """
    reported = {name for item in listed for name, value in item.resource_object.items() if value is not None}
    compared = {
        name: value
        for name, value in planned.items()
        if not (isinstance(value, Marker) or is_empty(value)) and (name in reported or isinstance(value, dict))
        if name != "timeouts"
    }
    matches = Matches([], [])
    for item in listed:
        actual = item.resource_object
        differing = tuple(name for name, value in compared.items() if not is_planned(value, actual.get(name)))
        if not differing:
            matches.exact.append(item)
        elif all(_may_be_set_later(name, compared[name], actual.get(name), arguments) for name in differing):
            matches.near.append((item, differing))
    return matches


def _may_be_set_later(name: str, planned: Any, actual: Any, arguments: Collection[str]) -> bool:
    """Whether a difference is of the kind that a create leaves when it is cut off between two of its calls.

    A provider often creates the object first, and then sets its flags and nested blocks. A default that the service
    spells differently is no sign of another object either. A name, a range or a tag is.
    """
    if isinstance(planned, bool | int | float | list):
        return isinstance(planned, bool) or not actual or name not in arguments
    return name not in arguments and not isinstance(planned, dict)


def conflicts_in(details: Details, arguments: Collection[str]) -> tuple[str, ...]:
    """The attributes in which a plan would overwrite what an imported object has.

    An attribute that the object lacks is no conflict: the create may have been cut off before it was set.
    """
    conflicts = (
        str(delta.path[0])
        for delta in details.changing
        if delta.known and delta.before
        if delta.after or len(delta.path) > 1 or delta.path[0] in arguments or isinstance(delta.before, dict)
    )
    return tuple(dict.fromkeys(conflicts))
