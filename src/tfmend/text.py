"""Small helpers for text: decoding files, making untrusted text safe to print, and wording counts and lists."""

import json
import re
from collections.abc import Sequence

# CI runners obey commands such as `::error` and `##vso[` anywhere in a job's output, even in an instance key. This
# matches one character of such a command, for `defused` to escape.
CI_COMMAND = re.compile(
    r"(?<=#)#(?=(?:vso|teamcity)?\[)|:(?=:(?:error|warning|notice|debug|group|endgroup|echo|set-|add-|save-|stop-))"
)


def decode(data: bytes) -> str:
    """Read UTF-8 or UTF-16, with or without a byte-order mark. A file cut inside a character still reads."""
    return data.decode(json.detect_encoding(data), "replace")


def printable(text: str) -> str:
    """The text with its control characters escaped, so that it cannot move the cursor or start a new line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def defused(text: str) -> str:
    """The text with each CI command broken by a Unicode escape, so that no runner obeys it.

    HCL and JSON both understand that escape, so an address in the text still names the same instance.
    """
    if "##" not in text and "::" not in text:
        return text
    return CI_COMMAND.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def inert(text: str) -> str:
    """The text as one line that is safe to print both in a terminal and in a CI log."""
    return defused(printable(text))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def some_of(items: Sequence[object], limit: int = 3) -> str:
    """The first few items and a count of the rest, such as 'a, b, c and 7 more'."""
    shown = ", ".join(map(str, items[:limit]))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def duration(seconds: int) -> str:
    minutes, rest = divmod(seconds, 60)
    return f"{minutes}m{rest:02d}s" if minutes else f"{rest}s"
