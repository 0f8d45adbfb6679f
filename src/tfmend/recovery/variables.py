"""The variable values that a recovery plans with."""

import json
from collections.abc import Mapping
from typing import Any

from tfmend.evidence.config.constants import constant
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
    given = plan.variables or {}
    if config is None:
        return dict(given)
    values = {name: _value(given, name, default) for name, default in config.defaults().items()}
    return {name: value for name, value in values.items() if value is not HIDDEN}


def differing(one: Mapping[str, Any], other: Mapping[str, Any], config: Config | None) -> list[str]:
    """A value that only one of them holds is compared with the default."""
    defaults = config.defaults() if config else dict.fromkeys((*one, *other), "")
    return sorted(
        name
        for name, default in defaults.items()
        if (name in one or name in other) and _spelt(_value(one, name, default)) != _spelt(_value(other, name, default))
    )


def _value(given: Mapping[str, Any], name: str, default: str) -> Any:
    return given[name] if name in given else constant(default) if default else HIDDEN


def _spelt(value: Any) -> Any:
    """`-var n=2` is stored as a string, and the same value from a file as a number."""
    value = plain(value)
    if isinstance(value, dict):
        return {key: _spelt(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_spelt, value))
    return json.dumps(value) if isinstance(value, bool | int | float) else value
