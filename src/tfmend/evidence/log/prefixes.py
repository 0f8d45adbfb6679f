"""Finding a prefix that no rule knows, by its standing before the engine's marks and on most other lines."""

import re
from collections import Counter
from collections.abc import Iterator

from tfmend.address import ADDRESS
from tfmend.evidence.log.wraps import Bare
from tfmend.lazy import pattern

MAX_PREFIX = 200
_ENOUGH_MARKS = 200

_MARK = pattern(
    rf"""(?<![^\s\]:|>])(?:[│╷╵] | (?:Error|Warning):\  | with\ {ADDRESS}, | on\ \S{{1,200}}+\ line\ [0-9]
    | (?P<progress>{ADDRESS}(?:\ \([\w -]{{1,40}}+\))?:\ (?:Still|Creati|Modif|Destr|Refreshing|Provisioning))
    | \#\ {ADDRESS}\ (?:will|must|is)\  | Plan:\ [0-9] | Apply\ complete! | \{{"@level")""",
    re.VERBOSE,
)
_PROVISIONER = pattern(rf"{ADDRESS} \([\w-]{{1,40}}+\):")
_LEVEL = r"(?i:\b(?:trace|debug|info|warn|warning|error|stdout|stderr)\b)"
# Times, levels and line numbers change from line to line. A number in a name tells two roots apart, so it stays.
_VARYING = pattern(rf"([0-9]++(?>[-:./,][0-9]++)++|(?<![\w-])[0-9]++|\s++|{_LEVEL})")


def without_repeated_prefix(lines: list[str], bare: Bare) -> list[str]:
    """The lines without the prefix that they repeat. Those that `bare` knows stay, since they can name a unit."""
    shapes = Counter(map(_shape, _before_marks(lines, bare)))
    if not shapes:
        return lines
    prefix = re.compile(shapes.most_common(1)[0][0])
    found = [prefix.match(line, len(line.rstrip()) - len(bare(line))) for line in lines]
    marked = [number for number, match in enumerate(found) if match]
    if len(marked) < 2 or len(marked) < 0.6 * sum(bool(line.strip()) for line in lines[marked[0] : marked[-1] + 1]):
        return lines
    return [line[: at.start()] + line[at.end() :] if at else line for line, at in zip(lines, found, strict=True)]


def _before_marks(lines: list[str], bare: Bare) -> list[str]:
    """The text before each of the engine's marks. Nothing if its lines also stand bare: the others then quote it."""
    before: list[str] = []
    unprefixed = 0
    for number, (text, mark) in enumerate(_marks(lines, bare)):
        if mark.start() and not _PROVISIONER.match(text):
            before.append(text[: mark.start()].rstrip())
        elif number:  # a copy often starts inside its first line
            unprefixed += 3 if mark["progress"] else 1
        if unprefixed >= 3 or len(before) >= _ENOUGH_MARKS:
            break
    return before if unprefixed < min(3, len(before)) else []


def _marks(lines: list[str], bare: Bare) -> Iterator[tuple[str, re.Match[str]]]:
    for line in lines:
        text = bare(line[:1000])
        if (mark := _MARK.search(text)) and mark.start() <= MAX_PREFIX:
            yield text, mark


def _shape(prefix: str) -> str:
    parts = _VARYING.split(prefix)
    return "".join(_any_like(part) if number % 2 else re.escape(part) for number, part in enumerate(parts))


def _any_like(part: str) -> str:
    return r"\s*+" if part.isspace() else _LEVEL if part.isalpha() else r"[0-9]++(?>[-:./,][0-9]++)*+"
