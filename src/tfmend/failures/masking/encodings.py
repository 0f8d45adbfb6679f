"""Undoing the ways in which an error spells a value.

Encodings nest in any order, so their products cannot be listed. The text is decoded instead, a layer at a time, and
each layer remembers where its characters came from.
"""

import binascii
import re
import string
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from html import unescape
from itertools import accumulate
from typing import NamedTuple

from tfmend.lazy import pattern

Span = tuple[int, int]

MAX_LAYERS = 5
SHORTEST = 6
"""The least length that is matched anywhere. A shorter value turns up by chance, so it counts only as a word."""

# What wrapping, and quoting for a shell, SQL, YAML or a form, adds and takes away.
_QUOTING = frozenset("\\'\"`+^ \x7f\x85\xa0\u2028\u2029" + "".join(map(chr, range(32))))
_WITHOUT_QUOTING = dict.fromkeys(map(ord, _QUOTING))
_BYTE = r"(?:%|\\{1,16}+x)"
_ESCAPE = pattern(
    rf"""(?=[\\%&$0])(?:
      (?P<bytes>(?:%|\\++x)(?i:[c-f][0-9a-f](?:{_BYTE}[89ab][0-9a-f]){{1,3}}|[0-9a-f]{{2}}) | 0x[0-9a-f]{{2}}\b(?:,\ )?)
    | (?P<units>\\++u(?i:d[89ab][0-9a-f]{{2}}\\++ud[c-f][0-9a-f]{{2}}|[0-9a-f]{{4}}))
    | \\++U(?P<wide>00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{{4}})
    | (?P<octal>\\++[0-3][0-7]{{2}}(?:\\++2[0-7]{{2}}){{0,3}})
    | \\++(?P<control>[abfnrtv])
    | (?P<entity>&(?:\#[0-9]{{1,7}}|\#[xX][0-9a-fA-F]{{1,6}}|[A-Za-z]{{2,8}});)
    | %!(?P<verb>.)\(MISSING\)               # Go took the value for a format string
    | (?P<template>\$(?=\$\{{)|%(?=%\{{))    # HCL doubles the sign
    | \\++
    )""",
    re.VERBOSE,
)
_HEX_PAIR = pattern(r"(?<=[%x])[0-9a-fA-F]{2}")
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


class Layer(NamedTuple):
    text: str
    offsets: Callable[[], tuple[Sequence[int], Sequence[int]]]
    """Where each character starts and ends in the text above. Worked out only once something is found."""

    def origins(self, spans: Sequence[Span]) -> list[Span]:
        if not spans:
            return []
        starts, ends = self.offsets()
        return [(starts[start], ends[end - 1]) for start, end in spans]


def bare(text: str) -> str:
    return text.translate(_WITHOUT_QUOTING)


def without_quoting(text: str) -> Layer:
    def offsets() -> tuple[list[int], list[int]]:
        kept = [index for index, char in enumerate(text) if char not in _QUOTING]
        return kept, [index + 1 for index in kept]

    return Layer(bare(text), offsets)


def without_escapes(text: str) -> Layer:
    """The text with one layer of backslash escapes, percent signs and entities taken off."""

    def offsets() -> tuple[list[int], list[int]]:
        starts: list[int] = []
        ends: list[int] = []
        done = 0
        for found in _ESCAPE.finditer(text):
            size = len(_meaning(found))
            starts += [*range(done, found.start()), *[found.start()] * size]
            ends += [*range(done + 1, found.start() + 1), *[found.end()] * size]
            done = found.end()
        return [*starts, *range(done, len(text))], [*ends, *range(done + 1, len(text) + 1)]

    return Layer(_unescaped(text), offsets)


def fully_unescaped(text: str) -> str:
    """What is left of a secret that has escapes of its own, once a text that quotes it is decoded."""
    for _ in range(MAX_LAYERS):
        text, before = _unescaped(text), text
        if text == before:
            break
    return text


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(_meaning, text) if any(sign in text for sign in ("\\", "%", "&", "$$", "0x")) else text


def _meaning(found: re.Match[str]) -> str:
    kind = found.lastgroup
    return _MEANINGS[kind](found[kind]) if kind else ""


def _as_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


_MEANINGS: dict[str, Callable[[str], str]] = {
    "bytes": lambda text: _as_text(bytes.fromhex("".join(_HEX_PAIR.findall(text)))),
    "units": lambda text: bytes.fromhex(text.replace("\\", "").replace("u", "")).decode("utf-16-be", "replace"),
    "wide": lambda text: chr(int(text, 16)),
    "octal": lambda text: _as_text(bytes(int(each, 8) for each in text.split("\\") if each)),
    "control": _CONTROLS.__getitem__,
    "entity": unescape,
    "verb": "%".__add__,
    "template": lambda _: "",
}


# MERGED: Text inside base64 or hexadecimal, wherever it starts and however it is wrapped.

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
