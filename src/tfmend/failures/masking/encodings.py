"""Decodes a text, so that a secret is found even where an error has quoted, escaped or encoded it.

For example, the password `p@ss word` may appear as `p%40ss+word`, or inside base64. Encodings nest in any order, so the
spellings of a secret cannot be listed. The text is decoded instead, one layer at a time, and each layer remembers where
its characters came from.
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
"""The start and the end of a part of a text, as in a slice."""

MAX_LAYERS = 5
"""How many nested encodings are undone."""
SHORTEST = 6
"""A secret of at least this length is masked anywhere. A shorter one turns up by chance, so it must be a whole word."""

# The characters that are added or lost when a value is wrapped over lines, or quoted for a shell, SQL, YAML or a web
# form. They are removed from both the secret and the text before the two are compared.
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

_CHARACTER = rb"[\t\n\r -~]|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}"
_READABLE = pattern(rb"(?>%s){%d,}+" % (_CHARACTER, SHORTEST))
_URL_SAFE = bytes.maketrans(b"-_", b"+/")


class Layer(NamedTuple):
    """A text with one encoding undone, and the way back to the text that it was decoded from."""

    text: str
    offsets: Callable[[], tuple[Sequence[int], Sequence[int]]]
    """Gives where each character starts and ends in the encoded text. It is called only once a secret is found."""

    def origins(self, spans: Sequence[Span]) -> list[Span]:
        """The spans of the encoded text that these spans of the decoded text came from."""
        if not spans:
            return []
        starts, ends = self.offsets()
        return [(starts[start], ends[end - 1]) for start, end in spans]


def bare(text: str) -> str:
    """The text without spaces, quotes and the other characters that quoting adds."""
    return text.translate(_WITHOUT_QUOTING)


def without_quoting(text: str) -> Layer:
    """The same text as `bare` gives, as a layer."""

    def offsets() -> tuple[list[int], list[int]]:
        kept = [index for index, char in enumerate(text) if char not in _QUOTING]
        return kept, [index + 1 for index in kept]

    return Layer(bare(text), offsets)


def without_escapes(text: str) -> Layer:
    """The text with one layer of backslash escapes, percent-encoding and HTML entities decoded."""

    def offsets() -> tuple[list[int], list[int]]:
        starts: list[int] = []
        ends: list[int] = []
        done = 0
        for escape in _ESCAPE.finditer(text):
            size = len(_meaning(escape))
            starts += [*range(done, escape.start()), *[escape.start()] * size]
            ends += [*range(done + 1, escape.start() + 1), *[escape.end()] * size]
            done = escape.end()
        return [*starts, *range(done, len(text))], [*ends, *range(done + 1, len(text) + 1)]

    return Layer(_unescaped(text), offsets)


def fully_unescaped(text: str) -> str:
    """The text with every layer of escapes decoded.

    A secret can itself contain something like `%41`. Decoding an error decodes that too, so this form is also looked
    for.
    """
    for _ in range(MAX_LAYERS):
        text, before = _unescaped(text), text
        if text == before:
            break
    return text


def embedded_texts(text: str) -> Iterator[Layer]:
    """The readable text that is encoded as base64 or hexadecimal anywhere in `text`.

    Nothing marks where an encoded part starts, and it may be wrapped over lines. So all the digits in the text are
    joined and decoded at every possible offset. What was not encoded comes out as noise, which is rarely readable.
    """
    source = text.encode("ascii", "replace")
    for radix in _RADIXES:
        digits = source.translate(_URL_SAFE, radix.non_digits)
        for skipped in range(radix.group):
            size = max(0, len(digits) - skipped)
            data = radix.decode(digits[skipped:] + b"0" * (-size % radix.group))[: size * radix.bits // 8]
            if pieces := [(match.start(), match[0]) for match in _READABLE.finditer(data)]:
                # All the readable pieces share one layer, so that the offsets are worked out only once.
                readable = "\0".join(piece.decode("utf-8", "replace") for _, piece in pieces)
                yield Layer(readable, partial(_offsets, source, radix, skipped, pieces))


def from_base64(text: str) -> str:
    """The decoded text, if the whole of `text` is base64 for something readable. Otherwise an empty string."""
    try:
        data = binascii.a2b_base64(text, strict_mode=True)
    except ValueError:
        return ""
    return data.decode("utf-8", "replace") if _READABLE.fullmatch(data) else ""


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(_meaning, text) if any(sign in text for sign in ("\\", "%", "&", "$$", "0x")) else text


def _meaning(escape: re.Match[str]) -> str:
    """The characters that one escape stands for."""
    kind = escape.lastgroup
    return _MEANINGS[kind](escape[kind]) if kind else ""


def _as_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


_MEANINGS: dict[str, Callable[[str], str]] = {
    "bytes": lambda text: _as_text(bytes.fromhex("".join(_HEX_PAIR.findall(text)))),
    "units": lambda text: bytes.fromhex(text.replace("\\", "").replace("u", "")).decode("utf-16-be", "replace"),
    "wide": lambda text: chr(int(text, 16)),
    "octal": lambda text: _as_text(bytes(int(digits, 8) for digits in text.split("\\") if digits)),
    "control": _CONTROLS.__getitem__,
    "entity": unescape,
    "verb": "%".__add__,
    "template": lambda _: "",
}


class _Radix(NamedTuple):
    """An encoding of bytes as digits: base64 or hexadecimal."""

    non_digits: bytes
    bits: int
    """How many bits one digit holds."""
    group: int
    """How many digits make a whole number of bytes, and so at how many offsets an encoded text can start."""
    decode: Callable[[bytes], bytes]


def _all_but(digits: str) -> bytes:
    return bytes(set(range(256)) - set(digits.encode()))


_RADIXES = (
    _Radix(_all_but(string.ascii_letters + string.digits + "+/-_"), 6, 4, binascii.a2b_base64),
    _Radix(_all_but(string.hexdigits), 4, 2, binascii.a2b_hex),
)


def _offsets(
    source: bytes, radix: _Radix, skipped: int, pieces: list[tuple[int, bytes]]
) -> tuple[list[int], list[int]]:
    """Where each character of the decoded pieces starts and ends in `source`."""
    digit_positions = [index for index, byte in enumerate(source) if byte not in radix.non_digits][skipped:]
    starts: list[int] = []
    ends: list[int] = []
    for start, piece in pieces:
        edges = list(accumulate((len(char.encode()) for char in piece.decode("utf-8", "replace")), initial=start))
        edges = [min(edge, start + len(piece)) for edge in edges]
        starts += [digit_positions[min(edge * 8 // radix.bits, len(digit_positions) - 1)] for edge in edges]
        ends += [digit_positions[(edge * 8 - 1) // radix.bits] + 1 for edge in (*edges[1:], edges[-1])]
    return starts, ends
