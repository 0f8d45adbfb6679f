"""How many instances a block has, as far as its count, for_each or enabled shows without values."""

import re
from enum import StrEnum
from typing import NamedTuple

from tfmend.evidence.config.expressions import Mention, mentions, words_of
from tfmend.evidence.config.modules import Labels, Module

MAX_STEPS = 200
"""How many steps an expression is followed for. Locals can refer to each other in a circle."""

_EITHER = re.compile(r"\|\||\b(?:anytrue|coalesce\w*|concat|max|merge|setunion|try)\(| \+ ")


class Repeat(StrEnum):
    SINGLE = "single"
    COUNT = "count"
    FOR_EACH = "for_each"
    ENABLED = "enabled"


class Inputs(NamedTuple):
    names: frozenset[Mention]
    any_may_suffice: bool
    """Whether one of them alone may be enough for an instance, as with `||`."""


class Repetition(NamedTuple):
    kind: Repeat
    source: str
    module: Module

    @property
    def is_keyed(self) -> bool:
        return self.kind in (Repeat.COUNT, Repeat.FOR_EACH)

    @property
    def own_key(self) -> str:
        return "count.index" if self.kind is Repeat.COUNT else "each.key"

    def outcomes(self) -> list[list[str]]:
        """The tokens of each value that it can take, through conditionals, locals and conversions."""
        found, pending = [], [words_of(self.source)]
        for _ in range(MAX_STEPS):
            if not pending:
                break
            row = pending.pop()
            if inner := _inside(row, self.module):
                pending += inner
            else:
                found.append(row)
        return found + pending

    def sizes(self) -> list[int | None]:
        """How many instances each outcome gives. None where it is not a literal."""
        return [1] if self.kind is Repeat.SINGLE else list(map(_size, self.outcomes()))

    def can_be_empty(self) -> bool:
        if self.kind is Repeat.ENABLED:
            return self.sizes() != [1]
        return any(_size(self._or_default(row)) == 0 or _is_filtered(row) for row in self.outcomes())

    def inputs(self) -> Inputs:
        """What decides it, through locals and the repetition of other blocks."""
        names: set[Mention] = set()
        seen: set[Mention] = set()
        pending, either = [self.source], False
        while pending:
            source = pending.pop()
            either = either or bool(_EITHER.search(source))
            for name in {each[: 3 if each[0] == "data" else 2] for each in mentions(source)} - seen:
                seen.add(name)
                labels = name if name[0] == "data" else ("resource", *name)
                if name[0] == "local" and name[-1] in self.module.locals:
                    pending.append(self.module.locals[name[-1]])
                elif labels in self.module and (inner := repetition_of(self.module, labels).source):
                    pending.append(inner)
                elif labels in self.module or name[0] in ("var", "local", "module", "terraform"):
                    names.add(name)
        return Inputs(frozenset(names), either)

    def _or_default(self, row: list[str]) -> list[str]:
        is_variable = len(row) == 3 and row[:2] == ["var", "."]
        return words_of(self.module.argument(("variable", row[2]), "default")) if is_variable else row


def repetition_of(module: Module, labels: Labels) -> Repetition:
    for kind in (Repeat.COUNT, Repeat.FOR_EACH):
        if source := module.argument(labels, kind):
            return Repetition(kind, source, module)
    source = module.lifecycle(labels, Repeat.ENABLED)
    return Repetition(Repeat.ENABLED if source else Repeat.SINGLE, source, module)


def _inside(row: list[str], module: Module) -> list[list[str]]:
    match row:
        case [group] | ["length" | "toset" | "tomap" | "tolist" | "keys", group] if group[0] == "(":
            return [words_of(group[1:-1])]
        case ["local", ".", name] if name in module.locals:
            return [words_of(module.locals[name])]
    if "?" not in row:
        return []
    start, depth = row.index("?"), 0
    for index in range(start, len(row)):
        depth += {"?": 1, ":": -1}.get(row[index], 0)
        if not depth:
            return [row[start + 1 : index], row[index + 1 :]]
    return []


def _is_filtered(row: list[str]) -> bool:
    inner = words_of(row[0][1:-1]) if len(row) == 1 and row[0][0] in "[{" else []
    return inner[:1] == ["for"] and "if" in inner


def _size(row: list[str]) -> int | None:
    if len(row) != 1:
        return None
    token = row[0]
    if token in ("true", "false"):
        return int(token == "true")
    if re.fullmatch(r"[0-9]{1,9}", token):
        return int(token)
    inner = words_of(token[1:-1])
    if token[0] not in "[{" or inner[:1] == ["for"]:
        return None
    if token[0] == "{":
        return inner.count("=") + inner.count(":") - inner.count("?")
    return inner.count(",") + (bool(inner) and inner[-1] != ",")
