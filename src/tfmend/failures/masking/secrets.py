"""Gathering the secrets that the evidence reveals, to keep them out of the error text that a report quotes."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any

from tfmend.failures.masking.literals import literals_in
from tfmend.failures.masking.masker import Masker
from tfmend.failures.masking.shapes import could_be_secret, is_secret_name, may_hold_secret, named_secrets
from tfmend.read.address import Address
from tfmend.read.config.modules import Config
from tfmend.read.plan.plan import Plan
from tfmend.read.state import State
from tfmend.read.values import leaves
from tfmend.runs.evidence import Evidence
from tfmend.runs.progress import logged


def masker_for(evidence: Evidence, also: Iterable[str] = ()) -> Masker:
    return Masker(chain(_secrets(evidence), also))


def _secrets(evidence: Evidence) -> Iterator[Any]:
    failed, marked = set(_failed(evidence)), marked_variables(evidence.config)
    yield from evidence.local_secrets
    yield from secret_defaults(evidence.config)
    for plan in filter(None, (*(each.plan for each in evidence.applies), evidence.next_plan)):
        yield from _plan_secrets(plan, failed, marked)
    for state in filter(None, (evidence.state, evidence.stale_backend)):
        yield from state.secrets()
        yield from _state_by_name(state, failed)


def _failed(evidence: Evidence) -> Iterator[Address]:
    """What a report may quote something about: an error, or the id of an object that state lacks."""
    objects = evidence.objects
    for run in evidence.runs:
        yield from filter(
            None, (*run.errors_by_address, *run.in_flight, *(each.error.address for each in run.partial_errors))
        )
    for each in (each for apply in evidence.applies for each in logged(apply)):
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


# MERGED: Which input variables hold secrets.

_MARKS = ("sensitive", "ephemeral")


def marked_variables(config: Config | None) -> frozenset[str]:
    """The sensitive or ephemeral variables of every module, since a root often hands a value on by the same name."""
    return frozenset(name for name, texts in _declarations(config) if _is_marked(texts))


def secret_defaults(config: Config | None) -> Iterator[Any]:
    for name, texts in _declarations(config):
        marked = [name] if _is_marked(texts) else []
        if marked or is_secret_name(name.removesuffix("s")):
            for text in texts:
                yield from variable_secrets(name, literals_in(text).get("default"), marked)


def variable_secrets(name: str, value: Any, marked: Collection[str]) -> Iterator[Any]:
    if name in marked:
        yield value
    elif isinstance(value, dict | list) and is_secret_name(name.removesuffix("s")):
        yield from (leaf for _, leaf in leaves(value) if could_be_secret(leaf, 6))
    else:
        yield from named_secrets(value, name)


def _declarations(config: Config | None) -> Iterator[tuple[str, list[str]]]:
    """Each variable's block, and its overrides."""
    for module in set(config.modules.values()) if config else ():
        for name in module.names("variable"):
            yield name, module.texts(("variable", name))


def _is_marked(texts: list[str]) -> bool:
    bodies = (literals_in(text) for text in texts if any(mark in text for mark in _MARKS))
    return any(body.get(mark, False) not in (False, "false") for body in bodies for mark in _MARKS)
