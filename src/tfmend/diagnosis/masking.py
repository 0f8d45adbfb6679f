"""Gathering the secrets that the evidence reveals, to keep them out of the error text that a report quotes."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any

from tfmend.address import Address
from tfmend.diagnosis.secrets.masker import Masker
from tfmend.diagnosis.secrets.names import may_hold_secret, named_secrets
from tfmend.diagnosis.secrets.variables import marked_variables, secret_defaults, variable_secrets
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.state import State
from tfmend.evidence.values import leaves
from tfmend.timeline.progress import logged
from tfmend.timeline.records import Evidence


def masker_for(evidence: Evidence, also: Iterable[str] = ()) -> Masker:
    return Masker(chain(_secrets(evidence), also))


def _secrets(evidence: Evidence) -> Iterator[Any]:
    failed, marked = set(_failed(evidence)), marked_variables(evidence.config)
    yield from evidence.local_secrets
    yield from secret_defaults(evidence.config)
    for plan in filter(None, (*(each.plan for each in evidence.attempts), evidence.next_plan)):
        yield from _plan_secrets(plan, failed, marked)
    for state in filter(None, (evidence.state, evidence.stale_backend)):
        yield from state.secrets()
        yield from _state_by_name(state, failed)


def _failed(evidence: Evidence) -> Iterator[Address]:
    """What a report may quote something about: an error, or the id of an object that state lacks."""
    objects = evidence.objects
    for run in evidence.runs:
        yield from filter(None, (*run.errors_by_address, *run.in_flight, *(each.error.address for each in run.scraps)))
    for each in (each for attempt in evidence.attempts for each in logged(attempt)):
        if each.new_id and (each.address not in objects or objects[each.address].id != each.new_id):
            yield each.address


def _plan_secrets(plan: Plan, failed: Collection[Address], marked: Collection[str]) -> Iterator[Any]:
    yield from plan.secrets()
    for name, value in (plan.variables or {}).items():
        yield from variable_secrets(name, value, marked)
    for address, change in plan.changes.items():
        if address in failed and (details := change.details()):
            yield from named_secrets(dict(details.after))


def _state_by_name(state: State, failed: Collection[Address]) -> Iterator[Any]:
    has_such_names: dict[str, bool] = {}
    for address, item in state.objects.items():
        if has_such_names.get(address.type, True) or address in failed:
            attributes = state.attributes(item)
            if address.type not in has_such_names:
                has_such_names[address.type] = any(may_hold_secret(name) for name, _ in leaves(attributes))
            yield from named_secrets(attributes)
