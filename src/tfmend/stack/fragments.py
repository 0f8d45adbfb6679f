"""The events that survive in JSON that was cut, or pasted in pieces."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from tfmend.stack.api import read_pages
from tfmend.stack.events import StackEvents
from tfmend.stack.paste import read_paste
from tfmend.stack.properties import property_secrets

_EVENT_START = re.compile(r'\{(?=\s{0,80}"(?:StackId|StackName|EventId|LogicalResourceId|Timestamp)")')
_PROPERTIES = re.compile(r'"ResourceProperties": ?"(.*)')
_NOTE = "The JSON is cut or damaged, so newer or older events may be missing."


def read_fragments(text: str, source: str, stack_name: str | None) -> StackEvents | None:
    """The history in what is left of the JSON. None if no event can be read."""
    events = list(_whole_events(text))
    history = read_pages([events], source, stack_name) if events else read_paste(text, source, stack_name)
    if history is None:
        return None
    # A whole event's reason may quote the properties of one that is cut.
    cut = (found.replace('\\"', '"') for found in _PROPERTIES.findall(text))
    secrets = history.secrets.union(*map(property_secrets, cut))
    return replace(history, notes=(_NOTE,), whole=False, secrets=secrets)


def _whole_events(text: str) -> Iterator[object]:
    decoder = json.JSONDecoder()
    for piece in _EVENT_START.split(text)[1:]:
        with suppress(ValueError, RecursionError):
            yield decoder.raw_decode("{" + piece)[0]
