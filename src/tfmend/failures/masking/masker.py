"""Replaces the secrets in a text with "(sensitive)".

`Masker` is the entry point. `_parts_of` splits each secret into the parts that an error may quote alone, and
`_SecretIndex` finds those parts in the text and in each decoded layer of it.
"""

import json
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from numbers import Number
from typing import Any

from tfmend.failures.masking.encodings import (
    MAX_LAYERS,
    SHORTEST,
    Span,
    bare,
    embedded_texts,
    from_base64,
    fully_unescaped,
    without_escapes,
    without_quoting,
)
from tfmend.failures.masking.shapes import LONGEST_SHAPE, could_be_secret, is_secret_name, shaped_spans
from tfmend.lazy import pattern
from tfmend.read.values import leaves

# A secret that is longer than this is indexed in pieces of this size. That limits the work at each position of a text,
# and how far ahead the search must read.
_PIECE = 128
_CUT = pattern(r"\.\.\.|…|[\[(<]truncated")
"""How an error marks a value that it has cut short."""
_SHORTEST_CUT = 8
"""How much of a secret's start must come before such a mark to be masked."""
_WORD_START = pattern(r"(?<!\w)\S")
_WORD = pattern(r"\w")

MASK = "(sensitive)"
_MAX_GROWTH = 20  # the longest spelling of one character that is allowed for: four bytes, URL-encoded twice

_HEADLINE = pattern(r"(?:Error|Warning): ")
_SETTING = pattern(r"""([\w.-]{1,100}+)["']? *+[:=] *+["']?(.*)""")
# The log reader removes the start of a line if it looks like a frame, a timestamp or a label. A line of a secret can
# lose its first words in that way, unless they are only letters.
_PREFIX = pattern(r"\s*+(?![A-Za-z]++\s)\S++\s++")
_PLAIN_WORD = pattern(r"\W*+[A-Za-z]{0,15}+\W*+")
_NOTHING_TO_HIDE = ("true", "false", "null")


class Masker:
    """A function that returns a text with its secrets masked.

    `secrets` may hold values of any type. They are not read until the first text is masked, which may never happen.
    """

    def __init__(self, secrets: Iterable[Any]) -> None:
        self._secrets = secrets

    def __call__(self, text: str) -> str:
        return self._masked(text, len(text))

    def excerpt(self, text: str, size: int) -> str:
        """The masked text, or at least its first `size` characters and an ellipsis.

        Use this for a long text, most of which then need not be searched.
        """
        end = size + size // 4  # a mask takes less room than most secrets
        while end < len(text):
            shown = self._masked(text, end)
            if len(shown) >= size:
                return shown + "..."
            end *= 2
        return self(text)

    @cached_property
    def _index(self) -> "_SecretIndex":
        return _SecretIndex(_parts_of(self._secrets))

    def _masked(self, text: str, end: int) -> str:
        """The masked text up to `end`. The search reads further, to recognise a secret that starts before `end`."""
        text = text[: end + max(LONGEST_SHAPE, _MAX_GROWTH * self._index.longest)]
        shown, done = [], 0
        for start, stop in _merged(self._spans(text, MAX_LAYERS)):
            if start < end:
                shown += [text[done:start], MASK]
                done = stop
        return "".join(shown) + text[done:end]

    def _spans(self, text: str, depth: int, maybe_noise: bool = False) -> list[Span]:
        """The spans of the secrets in the text, and in up to `depth` decoded layers of it.

        `maybe_noise` is for a text decoded from base64 or hexadecimal, where a short secret would match by chance.
        """
        unquoted = without_quoting(text)
        spans = [*unquoted.origins(_merged(self._index.spans(unquoted.text))), *shaped_spans(text)]
        if not maybe_noise:
            spans += self._index.word_spans(text)
        if depth == 0:
            return spans
        unescaped = without_escapes(text)
        if unescaped.text != text:
            spans += unescaped.origins(self._spans(unescaped.text, depth - 1, maybe_noise))
        if unescaped.text == text or depth == MAX_LAYERS:
            for layer in embedded_texts(text):
                spans += layer.origins(self._spans(layer.text, depth - 1, maybe_noise=True))
        return spans


def _merged(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with those that touch or overlap joined."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


class _SecretIndex:
    """Finds any of many secrets in one pass over a text, in a time that does not depend on how many there are."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._pieces: set[str] = set()
        self._words: set[str] = set()
        for secret in set(secrets):
            self._add(secret)
        self._heads = {piece[:SHORTEST] for piece in self._pieces}
        self._piece_sizes = sorted(set(map(len, self._pieces)), reverse=True)
        self._word_sizes = set(map(len, self._words))
        self.longest = max((0, *self._piece_sizes, *self._word_sizes))

    def _add(self, secret: str) -> None:
        if len(bare(secret)) < SHORTEST and secret.strip():
            self._words.add(secret.strip()[:_PIECE])
        for form in {bare(secret), bare(fully_unescaped(secret))}:
            if len(form) >= SHORTEST:
                self._pieces.update(form[start : start + _PIECE] for start in range(0, len(form) - _PIECE, _PIECE))
                self._pieces.add(form[-_PIECE:])

    def spans(self, text: str) -> Iterator[Span]:
        """The spans of the secrets in a text whose quoting has been removed. The spans may overlap."""
        heads = self._heads
        starts = range(len(text) - SHORTEST + 1) if heads else ()
        for start in [index for index in starts if text[index : index + SHORTEST] in heads]:
            ahead = text[start : start + _PIECE]
            whole = next((size for size in self._piece_sizes if ahead[:size] in self._pieces), 0)
            if size := max(min(whole, len(ahead)), self._cut_short(ahead)):
                yield start, start + size

    def word_spans(self, text: str) -> Iterator[Span]:
        """The spans of the short secrets, which count only as whole words."""
        for word in _WORD_START.finditer(text) if self._words else ():
            start = word.start()
            for end in (min(start + size, len(text)) for size in self._word_sizes):
                if text[start:end] in self._words and not _WORD.match(text, end):
                    yield start, end

    def _cut_short(self, text: str) -> int:
        """If the text starts with a secret that was cut short, as in "hunter2hun...", how much is shown. Else 0."""
        cut = _CUT.search(text, _SHORTEST_CUT)
        if not cut:
            return 0
        shown = text[: cut.start()]
        position = bisect_left(self._in_order, shown)
        return len(shown) if any(piece.startswith(shown) for piece in self._in_order[position : position + 1]) else 0

    @cached_property
    def _in_order(self) -> list[str]:
        return sorted(self._pieces)


def _parts_of(secrets: Iterable[Any]) -> Iterator[str]:
    """Each secret, and each part of it that an error may quote alone.

    Examples are one line of a private key, one field of a JSON document, and the password in a URL.
    """
    for text in {text for secret in secrets for text in _texts(secret)}:
        yield from _text_parts(text)
        if decoded := from_base64(text):
            yield from _text_parts(decoded)


def _texts(value: Any) -> Iterator[str]:
    """The strings and numbers in a value, apart from those too common to hide, such as "true" and 443."""
    for _, leaf in leaves(value):
        if isinstance(leaf, str) and leaf not in _NOTHING_TO_HIDE:
            yield leaf
        elif isinstance(leaf, Number) and not isinstance(leaf, bool) and len(str(leaf)) > 3:
            yield str(leaf)


def _text_parts(text: str) -> Iterator[str]:
    yield text
    if text.isascii() and text.isalnum():
        return
    yield unicodedata.normalize("NFC", text)  # the engines normalise every string in this way
    yield from (text[start:end] for start, end in shaped_spans(text))
    for field in (text, *_fields(text)):
        if len(field) >= SHORTEST:
            yield field
            yield from (part for line in field.splitlines() for part in _line_parts(line))


def _fields(text: str) -> list[str]:
    """The strings in a secret that is a JSON document."""
    if not text.lstrip().startswith(("{", "[")):
        return []
    try:
        return [field for _, field in leaves(json.loads(text)) if isinstance(field, str)]
    except (ValueError, RecursionError):
        return []


def _line_parts(line: str) -> Iterator[str]:
    if len(line.strip()) >= SHORTEST:
        yield line
    # If a secret contains "Error: ", the log reader may split it there into two errors, and drop that word.
    head, *tails = _HEADLINE.split(line)
    yield from tails
    if tails and len(head.strip()) >= SHORTEST:
        yield head
    if (setting := _SETTING.match(line.strip().removeprefix("export "))) and is_secret_name(setting[1]):
        yield from filter(could_be_secret, [setting[2].rstrip("\"',")])
    yield from _without_prefixes(line)


def _without_prefixes(line: str) -> Iterator[str]:
    """The line without its first one, two and three words, where the log reader may have removed them."""
    for _ in range(3):
        if not (prefix := _PREFIX.match(line)):
            return
        line = line[prefix.end() :]
        if len(line) >= SHORTEST and not _PLAIN_WORD.fullmatch(line):
            yield line
