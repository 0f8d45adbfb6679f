"""Compares the proxy's record with the approved plan. Knows nothing of tfmend."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from tests.e2e.aws.calls import CALLS, CAN_EXIST_TWICE, FOLLOW_UPS, READ, TRIGGERS, Step
from tests.e2e.faults.scenario import Outcome

_COUNTED = frozenset(CALLS.values())


@dataclass
class AwsOutcome(Outcome):
    PROBLEMS = ("false_successes", "missed", "needless", "stops_for_a_person", "errors")

    false_successes: list[str] = field(default_factory=list)
    stops_for_a_person: list[str] = field(default_factory=list)


def writes(record: list[str]) -> list[str]:
    return [line for line in record if not re.match(READ, line)]


def missed(planned: list[Step], record: list[str]) -> list[str]:
    """The planned steps that never took effect, and the dependents that are older than their trigger's change."""
    wanted = _calls_of(planned)
    steps = [step for step in planned if step in CALLS]
    found = [str(step) for step in steps if len(_places(CALLS[step], record)) < wanted[CALLS[step]]]
    for dependent, trigger in TRIGGERS.items():
        creates = _places(CALLS[Step("create", dependent)], record)
        updates = _places(CALLS[Step("update", trigger)], record)
        if creates and updates and creates[-1] < updates[0]:
            found.append(f"create {dependent} after the update of {trigger}")
    return found


def needless(allowed: list[Step], record: list[str]) -> list[str]:
    """The writes that took effect more often than these steps call for."""
    limits, found = _calls_of(allowed), []
    for line in writes(record):
        if call := next((call for call in _COUNTED if re.match(call, line)), None):
            limits[call] -= 1
            if limits[call] < 0:
                found.append(" or ".join(str(step) for step in CALLS if CALLS[step] == call))
        elif not any(re.match(call, line) for step, call in FOLLOW_UPS.items() if step in allowed):
            found.append(line.partition(" ")[0])
    return found


def duplicates(planned: list[Step], record: list[str], state: bytes) -> list[str]:
    """The types of which the account has more objects than these steps leave. A deposed object is no duplicate."""
    wanted, surplus = _calls_of(planned), Counter[str]()
    surplus.subtract(resource["type"] for resource, instance in _instances_in(state) if "deposed" in instance)
    for type_ in CAN_EXIST_TWICE:
        for action, sign in (("create", 1), ("delete", -1)):
            calls = {CALLS[step] for step in CALLS if step.action == action and step.address.startswith(f"{type_}.")}
            surplus[type_] += sign * sum(len(_places(call, record)) - wanted[call] for call in calls)
    return list(+surplus)


def adopted(states_before: Iterable[bytes], state_after: bytes, record: list[str]) -> set[str]:
    """The instances that have gained an object in the state, though no call in the record created one."""
    gained = _objects_in(state_after).difference(*map(_objects_in, states_before))
    return {address for address, _ in gained if not _places(CALLS[Step("create", address)], record)}


def _objects_in(state: bytes) -> set[tuple[str, str]]:
    """The address and id of each managed object."""
    return {
        (f"{resource['type']}.{resource['name']}{key}", instance["attributes"]["id"])
        for resource, instance in _instances_in(state)
        for key in [f"[{json.dumps(instance['index_key'])}]" if "index_key" in instance else ""]
    }


def _instances_in(state: bytes) -> list[tuple[dict, dict]]:
    resources = json.loads(state)["resources"] if state else ()
    return [(each, instance) for each in resources if each["mode"] == "managed" for instance in each["instances"]]


def _calls_of(steps: Iterable[Step]) -> Counter[str]:
    return Counter(table[step] for step in steps for table in (CALLS, FOLLOW_UPS) if step in table)


def _places(call: str, record: list[str]) -> list[int]:
    return [place for place, line in enumerate(record) if re.match(call, line)]
