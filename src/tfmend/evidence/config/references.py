"""The items of replace_triggered_by and ignore_changes: a name, then steps into it."""

import re
from collections.abc import Iterator

from tfmend.address import NAME, QUOTED, unquote
from tfmend.evidence.config.model import Index, Reference
from tfmend.evidence.config.tokens import words
from tfmend.lazy import pattern

Step = str | int | Index

_NAME = pattern(NAME)
_QUOTED = pattern(QUOTED)
_NUMBER = pattern(r"[0-9]{1,18}(?:\.[0-9]{1,18})?(?:[eE][+-]?[0-9]{1,2})?")
_OWN_KEYS = (["each", ".", "key"], ["count", ".", "index"])
_MAX_WRAPPINGS = 20


def parse_reference(source: str) -> Reference:
    """The reference in an item of replace_triggered_by. Raises ValueError for anything else."""
    steps = list(_steps(source))
    if len(steps) > 2 and steps[0][0] == "resource" and steps[2][1]:
        del steps[0]
    if len(steps) < 2 or not steps[1][1]:
        raise ValueError("not a reference")
    keyed = len(steps) > 2 and not steps[2][1]
    path = steps[2 + keyed :]
    return Reference(
        str(steps[0][0]),
        str(steps[1][0]),
        steps[2][0] if keyed else None,
        tuple(step for step, _ in path),
        tuple(dotted for _, dotted in path[1:]),
    )


def parse_path(source: str) -> tuple[Step, ...]:
    """An attribute path, bare or in the quotes of old. Raises ValueError for anything else."""
    return tuple(step for step, _ in _steps(unquote(source) if _QUOTED.fullmatch(source) else source))


def _steps(source: str) -> Iterator[tuple[Step, bool]]:
    """Each step, and whether it is a bare name."""
    row = iter([".", *_unwrapped(source)])
    for token in row:
        if token[0] == "[":
            yield _index(token[1:-1]), False
            continue
        name = next(row, "") if token == "." else ""
        yield (name, True) if _NAME.fullmatch(name) else (_whole_number(name), False)


def _unwrapped(source: str) -> list[str]:
    """Tokens, without the parentheses or the `${ }` around the first of them."""
    row = words(source)
    for _ in range(_MAX_WRAPPINGS):
        first = row[0] if row else ""
        if first.startswith("("):
            row[:1] = words(first[1:-1])
        elif first.startswith('"${') and first.endswith('}"'):
            row[:1] = words(first[3:-2].strip("~"))
        elif first == "$" and len(row) == 2 and row[1][0] == "{":  # as JSON syntax may write it
            row = words(row[1][1:-1].strip("~"))
        else:
            return row
    raise ValueError("not a reference")


def _index(source: str) -> Step:
    row = _unwrapped(source)
    text = "".join(row)
    if row in _OWN_KEYS:
        return Index.OWN_KEY
    if text in ("true", "false"):
        return text
    if len(row) == 1 and not re.search(r"(?<!\$)\$\{|(?<!%)%\{", text):
        if _QUOTED.fullmatch(text):
            return unquote(text)
        if text.startswith("<<"):
            key = text[text.index("\n") + 1 : text.rindex("\n") + 1]
            return key.lstrip(" \t") if text[2] == "-" else key
    return _whole_number(text)


def _whole_number(text: str) -> int:
    if not _NUMBER.fullmatch(text) or not float(text).is_integer():
        raise ValueError("not a reference")
    return int(text if text.isdigit() else float(text))
