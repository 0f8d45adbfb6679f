"""The tripwires of `tfmend check --fix`: their names, and what a state's pairs show."""

from collections.abc import Iterator

from tfmend.read.address import Address
from tfmend.read.state import State, StateObject
from tfmend.read.values import plain

TYPE = "terraform_data"
TRIGGERED, CREATED = "tfmend_triggered", "tfmend_created"
"""When the rule last fired, and when the dependent was last created. States hold these names, so they are fixed."""

_PREFIXES = (f"{TRIGGERED}__", f"{CREATED}__")


def is_wire(address: Address) -> bool:
    return address.name.startswith(_PREFIXES) and address.type == TYPE


def dependent_of(wire: Address) -> Address:
    type_, _, name = wire.name.partition("__")[2].partition("__")
    return Address(wire.module, type_, name, wire.key)


def wire_of(dependent: Address, role: str) -> Address:
    return Address(dependent.module, TYPE, f"{role}__{dependent.type}__{dependent.name}", dependent.key)


def tripped(state: State) -> Iterator[Address]:
    """The dependents that are still the objects they were when their rule last fired."""
    for wire, created in state.objects.items():
        if not wire.name.startswith(_PREFIXES[1]) or wire.type != TYPE:
            continue
        address = dependent_of(wire)
        item, triggered = state.objects.get(address), state.objects.get(wire_of(address, TRIGGERED))
        if not (item and triggered and "" < _text(state, created, "input") < _text(state, triggered, "input")):
            continue
        # With a deposed twin, the run may have stopped between a replacement under the same id and its wire.
        twins = (each.id for each in state.deposed.get(address, {}).values())
        if item.id == _text(state, created, "triggers_replace") and item.id not in twins:
            yield address


def _text(state: State, wire: StateObject, attribute: str) -> str:
    value = plain(state.attributes(wire).get(attribute))
    return "" if value is None else str(value)
