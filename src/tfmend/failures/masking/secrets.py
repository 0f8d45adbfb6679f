"""Gathers the secrets in the plans, the states and the variables, so that a report can mask them.

A value is a secret if Terraform marks it as sensitive or ephemeral, or if its name says so, as `db_password` does.
"""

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

_MARKS = ("sensitive", "ephemeral")


def masker_for(evidence: Evidence, also: Iterable[str] = ()) -> Masker:
    """A masker for every secret in the evidence, and for the texts in `also`."""
    return Masker(chain(_secrets(evidence), also))


def marked_variables(config: Config | None) -> frozenset[str]:
    """The names of the sensitive or ephemeral variables in all modules.

    Child modules count, since a root module often passes an unmarked variable to a marked one with the same name.
    """
    return frozenset(name for name, texts in _declarations(config) if _is_marked(texts))


def variable_secrets(name: str, value: Any, marked: Collection[str]) -> Iterator[Any]:
    """The secrets in one variable's value: all of it if the variable is in `marked`, and otherwise by name."""
    if name in marked:
        yield value
    elif isinstance(value, dict | list) and is_secret_name(name.removesuffix("s")):
        yield from (leaf for _, leaf in leaves(value) if could_be_secret(leaf, 6))
    else:
        yield from named_secrets(value, name)


def _secrets(evidence: Evidence) -> Iterator[Any]:
    failed, marked = set(_quoted_instances(evidence)), marked_variables(evidence.config)
    yield from evidence.local_secrets
    yield from _secret_defaults(evidence.config)
    for plan in filter(None, (*(apply.plan for apply in evidence.applies), evidence.next_plan)):
        yield from _plan_secrets(plan, failed, marked)
    for state in filter(None, (evidence.state, evidence.stale_backend)):
        yield from state.secrets()
        yield from _named_secrets_in_state(state, failed)


def _quoted_instances(evidence: Evidence) -> Iterator[Address]:
    """The instances about which a report may quote something: an error, or the id of an object that the state lacks."""
    objects = evidence.objects
    for run in evidence.runs:
        yield from filter(
            None, (*run.errors_by_address, *run.in_flight, *(partial.error.address for partial in run.partial_errors))
        )
    for progress in (progress for apply in evidence.applies for progress in logged(apply)):
        if progress.new_id and (progress.address not in objects or objects[progress.address].id != progress.new_id):
            yield progress.address


def _plan_secrets(plan: Plan, failed: Collection[Address], marked: Collection[str]) -> Iterator[Any]:
    yield from plan.secrets()
    for name, value in (plan.variables or {}).items():
        yield from variable_secrets(name, value, marked)
    for address, change in plan.changes.items():
        if address in failed and (details := change.details()):
            yield from named_secrets(dict(details.after))


def _named_secrets_in_state(state: State, failed: Collection[Address]) -> Iterator[Any]:
    """The values in the state whose attribute names say that they are secrets.

    Decoding every object is slow. So if the first object of a type has no such attribute, the other objects of that
    type are skipped, unless they failed.
    """
    has_such_names: dict[str, bool] = {}
    for address, item in state.objects.items():
        if has_such_names.get(address.type, True) or address in failed:
            attributes = state.attributes(item)
            if address.type not in has_such_names:
                has_such_names[address.type] = any(may_hold_secret(name) for name, _ in leaves(attributes))
            yield from named_secrets(attributes)


def _secret_defaults(config: Config | None) -> Iterator[Any]:
    """The secrets in the `default` arguments of the variable blocks."""
    for name, texts in _declarations(config):
        marked = [name] if _is_marked(texts) else []
        if marked or is_secret_name(name.removesuffix("s")):
            for text in texts:
                yield from variable_secrets(name, literals_in(text).get("default"), marked)


def _declarations(config: Config | None) -> Iterator[tuple[str, list[str]]]:
    """Each variable's name, with the text of its block and of any blocks that override it."""
    for module in set(config.modules.values()) if config else ():
        for name in module.names("variable"):
            yield name, module.texts(("variable", name))


def _is_marked(texts: list[str]) -> bool:
    bodies = (literals_in(text) for text in texts if any(mark in text for mark in _MARKS))
    return any(body.get(mark, False) not in (False, "false") for body in bodies for mark in _MARKS)
