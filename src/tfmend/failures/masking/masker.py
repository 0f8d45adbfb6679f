"""Replacing the secrets in a text."""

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

# MERGED: Finding any of many secrets in one pass over a text, in a time that does not depend on how many there are.

# A longer secret is held in pieces. That bounds the work at each position, and the text needed to see a match.
_PIECE = 128
_CUT = pattern(r"\.\.\.|…|[\[(<]truncated")
_SHORTEST_CUT = 8
_WORD_START = pattern(r"(?<!\w)\S")
_WORD = pattern(r"\w")


class SecretIndex:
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
        """Where the secrets stand in a text with no quoting. The spans may overlap."""
        heads = self._heads
        starts = range(len(text) - SHORTEST + 1) if heads else ()
        for start in [each for each in starts if text[each : each + SHORTEST] in heads]:
            ahead = text[start : start + _PIECE]
            whole = next((size for size in self._piece_sizes if ahead[:size] in self._pieces), 0)
            if size := max(min(whole, len(ahead)), self._cut_short(ahead)):
                yield start, start + size

    def word_spans(self, text: str) -> Iterator[Span]:
        """Where the short secrets stand as words."""
        for found in _WORD_START.finditer(text) if self._words else ():
            start = found.start()
            for end in (min(start + size, len(text)) for size in self._word_sizes):
                if text[start:end] in self._words and not _WORD.match(text, end):
                    yield start, end

    def _cut_short(self, text: str) -> int:
        """The size of the start of a secret, where an error shows only that."""
        cut = _CUT.search(text, _SHORTEST_CUT)
        if not cut:
            return 0
        shown = text[: cut.start()]
        place = bisect_left(self._in_order, shown)
        return len(shown) if any(each.startswith(shown) for each in self._in_order[place : place + 1]) else 0

    @cached_property
    def _in_order(self) -> list[str]:
        return sorted(self._pieces)


# MERGED: Replacing the secrets in a text.

MASK = "(sensitive)"
_MAX_GROWTH = 20  # four bytes of one character, URL-encoded twice


class Masker:
    """A mask for `secrets`, values of any type. They are read when the first text is masked, which may be never."""

    def __init__(self, secrets: Iterable[Any]) -> None:
        self._secrets = secrets

    def __call__(self, text: str) -> str:
        return self._masked(text, len(text))

    def excerpt(self, text: str, size: int) -> str:
        """The masked text, or at least `size` characters of it and an ellipsis. The rest costs nothing."""
        end = size + size // 4  # a mask takes less room than most secrets
        while end < len(text):
            shown = self._masked(text, end)
            if len(shown) >= size:
                return shown + "..."
            end *= 2
        return self(text)

    @cached_property
    def _index(self) -> SecretIndex:
        return SecretIndex(parts_of(self._secrets))

    def _masked(self, text: str, end: int) -> str:
        """The text up to `end`. Enough is read beyond it to know a secret that only starts before it."""
        text = text[: end + max(LONGEST_SHAPE, _MAX_GROWTH * self._index.longest)]
        shown, done = [], 0
        for start, stop in _merged(self._spans(text, MAX_LAYERS)):
            if start < end:
                shown += [text[done:start], MASK]
                done = stop
        return "".join(shown) + text[done:end]

    def _spans(self, text: str, depth: int, maybe_noise: bool = False) -> list[Span]:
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
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


# MERGED: The parts of a secret that an error may quote alone.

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
