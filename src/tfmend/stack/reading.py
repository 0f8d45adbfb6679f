"""Bytes to a history, whichever form they have."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from tfmend.errors import TfmendError
from tfmend.stack.api import json_pages, property_secrets, read_pages
from tfmend.stack.cli_forms import pages_in
from tfmend.stack.events import HOW_TO_SAVE, StackEvents, region_in
from tfmend.stack.paste import read_paste
from tfmend.text import decode, printable, shorten

_DECORATION = re.compile(
    r"\x1b\[[0-9;?]{0,40}[A-Za-z]|\r(?=\n)|\x00|\\(?=\|)"
    r"|(?<=_FAILED)(?:\s?Likely root cause|[^\x00-\x7f\xa0│][^|│\t\n]{0,30})"  # the console's badge, in any language
    r"|\[(?=[^\[\]\n]{1,300}+\]\(http)|\]\(http[^)\s]{0,2000}+\)"  # a link around a name
    r"|^ {0,8}```\w{0,20}|^(?:> ?){1,4}"  # Markdown's fences and quotes
    r"|^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z ",  # a CI log's time: AWS prints fewer digits
    re.MULTILINE,
)
_JSON_START = re.compile(r"^ {0,16}[\[{]", re.MULTILINE)


def read_history(data: bytes, source: str, stack_name: str | None = None) -> StackEvents:
    text = _DECORATION.sub("", decode(data)).replace("\u00a0", " ")
    if not text.strip():
        raise TfmendError(source, "it is empty", HOW_TO_SAVE)
    return checked(_read(text, source, stack_name), source)


def _read(text: str, source: str, stack_name: str | None) -> StackEvents:
    if '"ResourceStatus":' in text and (start := _JSON_START.search(text)):
        return _read_json(text, start.start(), source, stack_name)
    if pages := pages_in(text, source):
        return read_pages(pages, source, stack_name)
    if '"terraform_version"' not in text and (history := read_paste(text, source, stack_name)):
        return history
    if text.lstrip()[0] in "{[":
        return read_pages(json_pages(text, source), source, stack_name)
    raise TfmendError(source, "it is neither JSON nor YAML nor rows with a logical id and a status", HOW_TO_SAVE)


def _read_json(text: str, start: int, source: str, stack_name: str | None) -> StackEvents:
    if '":' in text[:start]:  # not a prompt above the JSON, but the end of an event
        start = 0
    try:
        pages = list(json_pages("\n" * text.count("\n", 0, start) + text[start:], source))  # errors give the line
    except TfmendError:
        if history := read_fragments(text, source, stack_name):
            return history
        raise
    return read_pages(pages, source, stack_name)


def checked(history: StackEvents, source: str) -> StackEvents:
    words = [history.name or "", history.stack_id, region_in(history.stack_id)]
    for word in (*words, *(event.logical_id for event in history.events)):
        # Quoting stops a shell, but the AWS CLI itself would read these as an option or as a file to load.
        if word.startswith("-") or "://" in word or not word.isprintable():
            problem = f"'{printable(shorten(word, 60))}' cannot name a stack or a resource"
            raise TfmendError(source, problem, HOW_TO_SAVE)
    return history


# MERGED: The events that survive in JSON that was cut, or pasted in pieces.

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
