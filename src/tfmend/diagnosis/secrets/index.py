"""Finding any of many secrets in one pass over a text, in a time that does not depend on how many there are."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property

from tfmend.diagnosis.secrets.escapes import SHORTEST, Span, bare, fully_unescaped
from tfmend.lazy import pattern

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
