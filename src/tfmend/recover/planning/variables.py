"""Which variable values a recovery plans with, and which variables differ between two plans."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec

from tfmend.failures.masking.literals import literals_in
from tfmend.failures.masking.secrets import marked_variables
from tfmend.read.address import Address, quote
from tfmend.read.config.modules import Config
from tfmend.read.config.reach import Reaches
from tfmend.read.plan.plan import Plan
from tfmend.read.values import HIDDEN
from tfmend.runs.approved import Approved, Record
from tfmend.runs.evidence import Evidence
from tfmend.runs.timeline import Timeline

_encoder = msgspec.json.Encoder(decimal_format="number")
_TAKEN_AS_TEXT = ("", "string", "number", "bool")


def approved_plan(evidence: Evidence) -> Plan | None:
    """The plan whose variable values a recovery uses. A plan with other values could not show what is left of it."""
    return Approved(Timeline(evidence, evidence.state)).with_variables if evidence.state else None


def plan_to_follow(evidence: Evidence) -> Plan | None:
    """The same plan as `approved_plan`, but None once somebody else has written the state since its apply.

    From then on, a plain plan with its old values could roll back a later release.
    """
    approved = Approved(Timeline(evidence, evidence.state)) if evidence.state else None
    return approved.with_variables if approved and approved.record is not Record.EXPIRED else None


def filling_in(plan: Plan, config: Config | None, set_today: Collection[str] = ()) -> dict[str, Any]:
    """The plan's values for the variables that are still declared, are not ephemeral, and are not in `set_today`."""
    declared = config.modules[()] if config else None

    def is_wanted(name: str) -> bool:
        return declared is None or (("variable", name) in declared and not declared.is_ephemeral(name))

    return {name: value for name, value in (plan.variables or {}).items() if name not in set_today and is_wanted(name)}


def as_json_file(values: Mapping[str, Any]) -> bytes:
    """A .tfvars.json file with one value a line, since the engine prints the whole line of a value that it rejects."""
    return b"{\n" + b",\n".join(_encoder.encode({name: value})[1:-1] for name, value in values.items()) + b"\n}\n"


def as_assignment(name: str, text: str, config: Config | None) -> str:
    """A line of a .tfvars file that means what `-var NAME=TEXT` does."""
    kind = config.modules[()].argument(("variable", name), "type") if config else None
    is_text = not text.lstrip().startswith(("[", "{")) if kind is None else kind in _TAKEN_AS_TEXT
    return f"{name} = {quote(text) if is_text else text}\n"


def used_by(action: Address, config: Config | None) -> set[str]:
    """The variables that decide what an action does and where. The providers' secret variables are left out."""
    if config is None:
        return set()
    reaches = Reaches(config)
    reach = reaches.of(action)
    return {*(reach.variables if reach else config.defaults()), *(reaches.of_providers() - marked_variables(config))}


def sensitive_variables(config: Config | None) -> set[str]:
    """The root module's variables that are declared sensitive."""
    declared = config.modules[()].written("variable", "sensitive") if config else {}
    return {name for name, source in declared.items() if source.strip('"') == "true"}


def differing(
    then: Mapping[str, Any], now: Mapping[str, Any], config: Config | None, config_then: Config | None = None
) -> list[str]:
    """The variables whose values differ between two plans. If a plan has no value for one, its default then counts."""
    defaults = config.defaults() if config else dict.fromkeys((*then, *now), "")
    old_defaults = defaults | config_then.defaults() if config_then else defaults
    return sorted(
        name
        for name, default in defaults.items()
        if name in then or name in now or default != old_defaults[name]
        if _as_text(_value(then, name, old_defaults[name])) != _as_text(_value(now, name, default))
    )


def _value(given: Mapping[str, Any], name: str, default: str) -> Any:
    """A variable's given value, or else its default. A default is a literal, so the slow HCL grammar is not needed."""
    if name in given:
        return given[name]
    with suppress(ValueError, RecursionError):
        return json.loads(default)
    return literals_in(f"value = {default}").get("value", HIDDEN)


def _as_text(value: Any) -> Any:
    """A value with its numbers and booleans as text, since that is how a plan stores `-var n=2`."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_text, value))
    return (
        json.dumps(value) if isinstance(value, bool | int | float) else str(value) if type(value) is Decimal else value
    )
