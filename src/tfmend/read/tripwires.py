"""The tripwires that `tfmend check --fix` adds to a configuration: their names, and reading them from a state.

A tripwire is a pair of terraform_data resources that watch one dependent, which is a resource that has
replace_triggered_by. Each of the pair, called a wire, stores a time in its `input`. For aws_instance.web they are:

    terraform_data.tfmend_triggered__aws_instance__web    when its replace_triggered_by last fired
    terraform_data.tfmend_created__aws_instance__web      when it was last created, with its id in `triggers_replace`

If the first time is later than the second, the trigger fired and the replacement never followed. check/tripwires.py
writes the HCL.
"""

from collections.abc import Iterator

from tfmend.read.address import Address
from tfmend.read.state import State, StateObject
from tfmend.read.values import plain

TYPE = "terraform_data"
TRIGGERED, CREATED = "tfmend_triggered", "tfmend_created"
"""How the names of the two wires begin. Users' states hold these names, so they must not change."""

_PREFIXES = (f"{TRIGGERED}__", f"{CREATED}__")


def is_wire(address: Address) -> bool:
    return address.name.startswith(_PREFIXES) and address.type == TYPE


def dependent_of(wire: Address) -> Address:
    """The resource instance that a wire watches."""
    type_, _, name = wire.name.partition("__")[2].partition("__")
    return Address(wire.module, type_, name, wire.key)


def wire_of(dependent: Address, role: str) -> Address:
    """The address of one of a dependent's wires. `role` is TRIGGERED or CREATED."""
    return Address(dependent.module, TYPE, f"{role}__{dependent.type}__{dependent.name}", dependent.key)


def tripped(state: State) -> Iterator[Address]:
    """The dependents whose trigger fired after they were created, and that have not been replaced since."""
    for wire, created in state.objects.items():
        if not wire.name.startswith(_PREFIXES[1]) or wire.type != TYPE:
            continue
        address = dependent_of(wire)
        dependent, triggered = state.objects.get(address), state.objects.get(wire_of(address, TRIGGERED))
        if not (dependent and triggered and "" < _text(state, created, "input") < _text(state, triggered, "input")):
            continue
        # A deposed object with the same id means that the replacement may have been made and kept the id, and that the
        # apply stopped before it renewed the wire.
        deposed_ids = (old.id for old in state.deposed.get(address, {}).values())
        if dependent.id == _text(state, created, "triggers_replace") and dependent.id not in deposed_ids:
            yield address


def _text(state: State, wire: StateObject, attribute: str) -> str:
    value = plain(state.attributes(wire).get(attribute))
    return "" if value is None else str(value)
