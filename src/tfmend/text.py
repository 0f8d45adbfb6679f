"""Turning outside bytes into text, and outside text into something safe to show."""

import json
import re
from collections.abc import Sequence

# CI runners obey these wherever they come from. The escape is HCL's and JSON's own, so an address still means the same.
CI_COMMAND = re.compile(
    r"(?<=#)#(?=(?:vso|teamcity)?\[)|:(?=:(?:error|warning|notice|debug|group|endgroup|echo|set-|add-|save-|stop-))"
)


def decode(data: bytes) -> str:
    """Read UTF-8 or UTF-16, with or without a byte-order mark. A file cut inside a character still reads."""
    return data.decode(json.detect_encoding(data), "replace")


def printable(text: str) -> str:
    """One line that cannot move a cursor, end a comment or start a new command."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def defused(text: str) -> str:
    if "##" not in text and "::" not in text:
        return text
    return CI_COMMAND.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def inert(text: str) -> str:
    return defused(printable(text))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def some_of(items: Sequence[object], limit: int = 3) -> str:
    """'a, b, c and 7 more'."""
    shown = ", ".join(map(str, items[:limit]))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def duration(seconds: int) -> str:
    minutes, rest = divmod(seconds, 60)
    return f"{minutes}m{rest:02d}s" if minutes else f"{rest}s"
