"""Replacing the secrets in a text."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from tfmend.diagnosis.secrets.escapes import MAX_LAYERS, Span, without_escapes, without_quoting
from tfmend.diagnosis.secrets.index import SecretIndex
from tfmend.diagnosis.secrets.parts import parts_of
from tfmend.diagnosis.secrets.radix import embedded_texts
from tfmend.diagnosis.secrets.shapes import LONGEST_SHAPE, shaped_spans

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
