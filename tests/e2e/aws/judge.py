"""Compares the proxy's record with the approved plan. Knows nothing of tfmend."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from tests.e2e.aws.calls import CALLS, FOLLOW_UPS, READ, TRIGGERS, Step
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


def _calls_of(steps: Iterable[Step]) -> Counter[str]:
    return Counter(table[step] for step in steps for table in (CALLS, FOLLOW_UPS) if step in table)


def _places(call: str, record: list[str]) -> list[int]:
    return [place for place, line in enumerate(record) if re.match(call, line)]
