"""Giving each planned invocation of an action the call that the log shows for it."""

from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from tfmend.address import Address
from tfmend.evidence.invocations import Call, Event, Invocation
from tfmend.evidence.log.model import Verb
from tfmend.timeline.records import Attempt

VERBS = {
    **dict.fromkeys((Event.BEFORE_CREATE, Event.AFTER_CREATE), Verb.CREATE),
    **dict.fromkeys((Event.BEFORE_UPDATE, Event.AFTER_UPDATE), Verb.UPDATE),
    **dict.fromkeys((Event.BEFORE_DESTROY, Event.AFTER_DESTROY), Verb.DELETE),
}


def invocations_of(attempt: Attempt) -> Iterator[tuple[Invocation, Call | None]]:
    """Each invocation with its call, in the order in which they were to run. Plain output names no event."""
    plan, run = attempt
    waiting: dict[tuple[Address, Address | None], list[Call]] = {}
    for call in run.calls if run else ():
        waiting.setdefault((call.action.resource, call.trigger), []).append(call)
    for planned in sorted(plan.invocations or (), key=lambda each: each.turn):
        calls = waiting.get((planned.action.resource, planned.trigger), [])
        if found := next((each for each in calls if _is_call_of(planned, each)), None):
            calls.remove(found)
            yield planned._replace(action=found.action, lacks_key=False), found
        else:
            yield planned, None
    yield from ((Invocation(*call[:3]), call) for calls in waiting.values() for call in calls)


def _is_call_of(planned: Invocation, call: Call) -> bool:
    same_event = None in (call.event, planned.event) or call.event is planned.event
    return same_event and (planned.lacks_key or planned.action == call.action)


def with_saved_changes(attempt: Attempt) -> Attempt:
    """The attempt with the ends that a failed action kept out of the log, as it does from Terraform 1.16."""
    plan, run = attempt
    if run is None or not run.calls:
        return attempt
    made = {
        (planned.trigger, VERBS[planned.event])
        for planned, call in invocations_of(attempt)
        if call and planned.event and planned.event.is_after
    }
    operations = {
        address: [structs.replace(each, finished=True) if (address, each.verb) in made else each for each in own]
        for address, own in run.operations.items()
    }
    return Attempt(plan, replace(run, operations=operations))
