"""Reading a stack's events from bytes: telling which form they have, and saving what can be saved of damaged JSON."""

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
    r"|(?<=_FAILED)(?:\s?Likely root cause|[^\x00-\x7f\xa0│][^|│\t\n]{0,30})"  # a console badge, in any language
    r"|\[(?=[^\[\]\n]{1,300}+\]\(http)|\]\(http[^)\s]{0,2000}+\)"  # a link around a name
    r"|^ {0,8}```\w{0,20}|^(?:> ?){1,4}"  # Markdown's fences and quotes
    r"|^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z ",  # a CI log's own time, which has more digits than AWS prints
    re.MULTILINE,
)
"""What terminals, browsers, Markdown and CI logs add to the events. It is removed before anything is read."""
_JSON_START = re.compile(r"^ {0,16}[\[{]", re.MULTILINE)

_EVENT_START = re.compile(r'\{(?=\s{0,80}"(?:StackId|StackName|EventId|LogicalResourceId|Timestamp)")')
_PROPERTIES = re.compile(r'"ResourceProperties": ?"(.*)')
_DAMAGED_JSON = "The JSON is cut or damaged, so newer or older events may be missing."


def read_history(data: bytes, source: str, stack_name: str | None = None) -> StackEvents:
    """One stack's events, from any form of input.

    `source` names the input in error messages. `stack_name` is the value of --stack-name.
    """
    text = _DECORATION.sub("", decode(data)).replace("\u00a0", " ")
    if not text.strip():
        raise TfmendError(source, "it is empty", HOW_TO_SAVE)
    return with_safe_names(_read(text, source, stack_name), source)


def with_safe_names(history: StackEvents, source: str) -> StackEvents:
    """Return the events, or raise TfmendError if a name in them would not be safe in an `aws` command."""
    words = [history.name or "", history.stack_id, region_in(history.stack_id)]
    for word in (*words, *(event.logical_id for event in history.events)):
        # Quoting stops a shell, but the AWS CLI itself would read these as an option or as a file to load.
        if word.startswith("-") or "://" in word or not word.isprintable():
            problem = f"'{printable(shorten(word, 60))}' cannot name a stack or a resource"
            raise TfmendError(source, problem, HOW_TO_SAVE)
    return history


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
    """Read the JSON that begins at `start`. If it is damaged, read the events that are still whole."""
    # Text above the JSON is usually a shell prompt, and is skipped. If it has a JSON key, it is the end of a cut event.
    if '":' in text[:start]:
        start = 0
    try:
        # Blank lines stand in for what is skipped, so that an error gives the right line number.
        pages = list(json_pages("\n" * text.count("\n", 0, start) + text[start:], source))
    except TfmendError:
        if history := _read_fragments(text, source, stack_name):
            return history
        raise
    return read_pages(pages, source, stack_name)


def _read_fragments(text: str, source: str, stack_name: str | None) -> StackEvents | None:
    """The events that are left in JSON that was cut, or pasted in pieces. None if no event can be read."""
    events = list(_whole_events(text))
    history = read_pages([events], source, stack_name) if events else read_paste(text, source, stack_name)
    if history is None:
        return None
    # The reason of a whole event may quote the properties of a cut event, so their secrets are collected too.
    cut = (properties.replace('\\"', '"') for properties in _PROPERTIES.findall(text))
    secrets = history.secrets.union(*map(property_secrets, cut))
    return replace(history, notes=(_DAMAGED_JSON,), whole=False, secrets=secrets)


def _whole_events(text: str) -> Iterator[object]:
    """Each event in the text that is valid JSON by itself."""
    decoder = json.JSONDecoder()
    for piece in _EVENT_START.split(text)[1:]:
        with suppress(ValueError, RecursionError):
            yield decoder.raw_decode("{" + piece)[0]
