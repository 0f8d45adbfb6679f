"""The secrets in an event's ResourceProperties, which its reason may quote."""

from collections.abc import Iterator
from typing import Any

from tfmend.diagnosis.secrets.literals import literals_in
from tfmend.diagnosis.secrets.names import could_be_secret, is_secret_name

_LABELS = ("Name", "Key", "ParameterKey", "OptionName")
_VALUES = ("Value", "ParameterValue")


def property_secrets(properties: object) -> Iterator[str]:
    """The secrets in an event's properties. AWS gives those as JSON in a string, and cuts a long one."""
    pending: list[tuple[str, Any]] = [("", properties)]
    while pending:
        name, value = pending.pop()
        if isinstance(value, dict):
            pending += _named(value)
        elif isinstance(value, list):
            pending += ((name, item) for item in value)
        elif is_secret_name(name) and could_be_secret(value):
            yield value
        elif isinstance(value, str) and value.startswith("{"):
            pending += _named(literals_in(value))


def _named(fields: dict[str, Any]) -> list[tuple[str, Any]]:
    """Each value with its name. In a pair such as an environment variable, the name is the field beside it."""
    label = next((fields[key] for key in _LABELS if isinstance(fields.get(key), str)), "")
    return [(label if key in _VALUES else key, value) for key, value in fields.items()]
