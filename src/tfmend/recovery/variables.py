"""The variable values that a recovery plans with."""

import json
from collections.abc import Mapping
from typing import Any

from tfmend.evidence.config.modules import Config
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.values import HIDDEN, plain
from tfmend.verdicts.history import History
from tfmend.verdicts.later_applies import applied_since


def plan_to_follow(history: History | None) -> Plan | None:
    """The failed plan, while the state is where its run left it. After that its values would roll a release back."""
    for index, (plan, _) in reversed(list(enumerate(history.attempts if history else ()))):
        if history and plan.variables is not None:
            return None if applied_since(history, index) else plan
    return None


def values_of(plan: Plan, config: Config | None) -> dict[str, Any]:
    """A plan omits what was left at its default, and today's environment must not fill that in."""
    values = dict(plan.variables or {})
    if config is None:
        return values
    declared = _declared(config)
    defaults = {name: config.variable(name).default for name in declared if name not in values}
    values = {name: value for name, value in values.items() if name in declared}
    return values | {name: value for name, value in defaults.items() if _is_literal(value)}


def _declared(config: Config) -> list[str]:
    root = config.modules.get(())
    return root.names("variable") if root else []


def _is_literal(value: Any) -> bool:
    return value is not HIDDEN and not any(escape in json.dumps(value) for escape in ("$${", "%%{"))


def differing(one: Mapping[str, Any], other: Mapping[str, Any], config: Config | None) -> list[str]:
    def value(variables: Mapping[str, Any], name: str) -> Any:
        return _spelt(variables[name] if name in variables else config.variable(name).default if config else HIDDEN)

    names = {*one, *other}.intersection(_declared(config)) if config else {*one, *other}
    return sorted(name for name in names if value(one, name) != value(other, name))


def _spelt(value: Any) -> Any:
    """`-var n=2` is stored as a string, and the same value from a file as a number."""
    value = plain(value)
    if isinstance(value, dict):
        return {key: _spelt(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_spelt, value))
    return json.dumps(value) if isinstance(value, bool | int | float) else value
