"""The parts of a secret that an error may quote alone."""

import json
import unicodedata
from collections.abc import Iterable, Iterator
from numbers import Number
from typing import Any

from tfmend.diagnosis.secrets.escapes import SHORTEST
from tfmend.diagnosis.secrets.names import could_be_secret, is_secret_name
from tfmend.diagnosis.secrets.radix import from_base64
from tfmend.diagnosis.secrets.shapes import shaped_spans
from tfmend.evidence.values import leaves
from tfmend.lazy import pattern

_HEADLINE = pattern(r"(?:Error|Warning): ")
_SETTING = pattern(r"""([\w.-]{1,100}+)["']? *+[:=] *+["']?(.*)""")
# A word that is not a plain one may look like a frame, a timestamp or a label, which the log reader takes off.
_PREFIX = pattern(r"\s*+(?![A-Za-z]++\s)\S++\s++")
_PLAIN_WORD = pattern(r"\W*+[A-Za-z]{0,15}+\W*+")
_NOTHING_TO_HIDE = ("true", "false", "null")


def parts_of(secrets: Iterable[Any]) -> Iterator[str]:
    for text in {text for secret in secrets for text in _texts(secret)}:
        yield from _text_parts(text)
        if decoded := from_base64(text):
            yield from _text_parts(decoded)


def _texts(value: Any) -> Iterator[str]:
    for _, leaf in leaves(value):
        if isinstance(leaf, str) and leaf not in _NOTHING_TO_HIDE:
            yield leaf
        elif isinstance(leaf, Number) and not isinstance(leaf, bool) and len(str(leaf)) > 3:
            yield str(leaf)


def _text_parts(text: str) -> Iterator[str]:
    yield text
    if text.isascii() and text.isalnum():
        return
    yield unicodedata.normalize("NFC", text)  # as the engines hold every string
    yield from (text[start:end] for start, end in shaped_spans(text))
    for field in (text, *_fields(text)):
        if len(field) >= SHORTEST:
            yield field
            yield from (part for line in field.splitlines() for part in _line_parts(line))


def _fields(text: str) -> list[str]:
    if not text.lstrip().startswith(("{", "[")):
        return []
    try:
        return [field for _, field in leaves(json.loads(text)) if isinstance(field, str)]
    except (ValueError, RecursionError):
        return []


def _line_parts(line: str) -> Iterator[str]:
    if len(line.strip()) >= SHORTEST:
        yield line
    # At the start of a line of the log, "Error: " ends one error and is taken off the next.
    head, *tails = _HEADLINE.split(line)
    yield from tails
    if tails and len(head.strip()) >= SHORTEST:
        yield head
    if (setting := _SETTING.match(line.strip().removeprefix("export "))) and is_secret_name(setting[1]):
        yield from filter(could_be_secret, [setting[2].rstrip("\"',")])
    yield from _without_prefixes(line)


def _without_prefixes(line: str) -> Iterator[str]:
    for _ in range(3):
        if not (prefix := _PREFIX.match(line)):
            return
        line = line[prefix.end() :]
        if len(line) >= SHORTEST and not _PLAIN_WORD.fullmatch(line):
            yield line
