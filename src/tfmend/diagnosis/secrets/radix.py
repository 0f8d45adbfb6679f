"""Text inside base64 or hexadecimal, wherever it starts and however it is wrapped."""

import binascii
import string
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from tfmend.diagnosis.secrets.escapes import SHORTEST, Layer
from tfmend.lazy import pattern

_CHARACTER = rb"[\t\n\r -~]|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}"
_READABLE = pattern(rb"(?>%s){%d,}+" % (_CHARACTER, SHORTEST))
_URL_SAFE = bytes.maketrans(b"-_", b"+/")


class _Radix(NamedTuple):
    non_digits: bytes
    bits: int
    group: int
    """How many digits make whole bytes, and so how many alignments there are."""
    decode: Callable[[bytes], bytes]


def _all_but(digits: str) -> bytes:
    return bytes(set(range(256)) - set(digits.encode()))


_RADIXES = (
    _Radix(_all_but(string.ascii_letters + string.digits + "+/-_"), 6, 4, binascii.a2b_base64),
    _Radix(_all_but(string.hexdigits), 4, 2, binascii.a2b_hex),
)


def embedded_texts(text: str) -> Iterator[Layer]:
    """The texts in all the digits, decoded as one run. What was not encoded comes out as noise, rarely readable."""
    source = text.encode("ascii", "replace")
    for radix in _RADIXES:
        digits = source.translate(_URL_SAFE, radix.non_digits)
        for skipped in range(radix.group):
            size = max(0, len(digits) - skipped)
            data = radix.decode(digits[skipped:] + b"0" * (-size % radix.group))[: size * radix.bits // 8]
            if runs := [(found.start(), found[0]) for found in _READABLE.finditer(data)]:
                # One layer for them all, or a text of many runs would pay for its offsets many times.
                readable = "\0".join(run.decode("utf-8", "replace") for _, run in runs)
                yield Layer(readable, partial(_offsets, source, radix, skipped, runs))


def _offsets(source: bytes, radix: _Radix, skipped: int, runs: list[tuple[int, bytes]]) -> tuple[list[int], list[int]]:
    places = [index for index, byte in enumerate(source) if byte not in radix.non_digits][skipped:]
    starts: list[int] = []
    ends: list[int] = []
    for start, run in runs:
        edges = list(accumulate((len(char.encode()) for char in run.decode("utf-8", "replace")), initial=start))
        edges = [min(edge, start + len(run)) for edge in edges]
        starts += [places[min(edge * 8 // radix.bits, len(places) - 1)] for edge in edges]
        ends += [places[(edge * 8 - 1) // radix.bits] + 1 for edge in (*edges[1:], edges[-1])]
    return starts, ends


def from_base64(text: str) -> str:
    """The text that all of `text` encodes, if it does."""
    try:
        data = binascii.a2b_base64(text, strict_mode=True)
    except ValueError:
        return ""
    return data.decode("utf-8", "replace") if _READABLE.fullmatch(data) else ""
