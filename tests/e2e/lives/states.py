"""Reads state files without tfmend's help. Instances go by their `name` attribute."""

import json
from dataclasses import dataclass, field

from tests.e2e.faults.blocks import subscript
from tests.e2e.faults.cloud import Values


@dataclass
class State:
    current: dict[str, Values] = field(default_factory=dict)  # tainted ones too
    tainted: set[str] = field(default_factory=set)
    deposed: set[str] = field(default_factory=set)
    addresses: dict[str, str] = field(default_factory=dict)
    serial: int = field(default=0, compare=False)


def parse_state(data: bytes) -> State:
    state = State(serial=json.loads(data)["serial"] if data else 0)
    for resource in json.loads(data)["resources"] if data else ():
        address = ".".join(filter(None, (resource.get("module"), resource["type"], resource["name"])))
        for instance in resource["instances"]:
            name = instance["attributes"]["name"]
            state.addresses[name] = address + subscript(instance.get("index_key"))
            if "deposed" in instance:
                state.deposed.add(name)
                continue
            state.current[name] = instance["attributes"]
            if instance.get("status") == "tainted":
                state.tainted.add(name)
    return state
