"""How many instances a block has, as far as its count, for_each or enabled shows without values."""

import re
from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from tfmend.read.config.expressions import Mention, mentions, without_layout, words_of
from tfmend.read.config.modules import Labels, Module

MAX_STEPS = 200
"""How many steps an expression is followed for. Locals can refer to each other in a circle."""

_EITHER = re.compile(r"\| ?\||\b(?:anytrue|coalesce\w*|concat|max|merge|setunion|try) ?\(| \+ ")

Row = tuple[str, ...]  # an expression's tokens
_remembered = lru_cache(maxsize=4096)  # many blocks may share one large local


class Repeat(StrEnum):
    SINGLE = "single"
    COUNT = "count"
    FOR_EACH = "for_each"
    ENABLED = "enabled"


class Inputs(NamedTuple):
    names: frozenset[Mention]
    any_may_suffice: bool
    """Whether one of them alone may be enough for an instance, as with `||`."""

    def is_met_by(self, others: frozenset[Mention]) -> bool:
        return self.names <= others or (self.any_may_suffice and not self.names.isdisjoint(others))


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

    def outcomes(self) -> list[Row]:
        """Each value that it can take, through conditionals, locals and conversions."""
        return self._unfolded(_inside)

    def conditions(self) -> Iterator[Inputs]:
        """What decides each of the conditions that must all hold for an instance."""
        return (self._replace(source=" ".join(row)).inputs() for row in self._unfolded(_conjuncts))

    def key_sources(self) -> set[str]:
        """The collections that it takes all or some of its keys from."""
        return {_spelt(row) for row in self._unfolded(_keyed_by) if _size(row) != 0}

    def _unfolded(self, parts: Callable[[Row, Module], list[Row]]) -> list[Row]:
        found, pending = [], [_row(self.source)]
        for _ in range(MAX_STEPS):
            if not pending:
                break
            row = pending.pop()
            if inner := parts(row, self.module):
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
        return any(_size(self._or_default(row)) == 0 or "if" in _loop(row) for row in self.outcomes())

    def inputs(self) -> Inputs:
        """What decides it, through locals and the repetition of other blocks."""
        names: set[Mention] = set()
        seen: set[Mention] = set()
        pending, either = [self.source], False
        while pending:
            own = _direct_inputs(pending.pop())
            either |= own.any_may_suffice
            for name in own.names - seen:
                seen.add(name)
                labels = name if name[0] == "data" else ("resource", *name)
                if name[0] == "local" and name[-1] in self.module.locals:
                    pending.append(self.module.locals[name[-1]])
                elif labels in self.module and (inner := repetition_of(self.module, labels).source):
                    pending.append(inner)
                elif labels in self.module or name[0] in ("var", "local", "module", "terraform"):
                    names.add(name)
        return Inputs(frozenset(names), either)

    def _or_default(self, row: Row) -> Row:
        is_variable = len(row) == 3 and row[:2] == ("var", ".")
        return _row(self.module.argument(("variable", row[2]), "default")) if is_variable else row


def repetition_of(module: Module, labels: Labels) -> Repetition:
    for kind in (Repeat.COUNT, Repeat.FOR_EACH):
        if source := module.argument(labels, kind):
            return Repetition(kind, source, module)
    source = module.lifecycle(labels, Repeat.ENABLED)
    return Repetition(Repeat.ENABLED if source else Repeat.SINGLE, source, module)


@_remembered
def _row(source: str) -> Row:
    return tuple(words_of(source))


@_remembered
def _spelt(row: Row) -> str:
    return without_layout(" ".join(row))


@_remembered
def _direct_inputs(source: str) -> Inputs:
    names = frozenset(each[: 3 if each[0] == "data" else 2] for each in mentions(source))
    return Inputs(names, bool(_EITHER.search(source)))


def _inside(row: Row, module: Module) -> list[Row]:
    match row:
        case [group] | ["length" | "toset" | "tomap" | "tolist" | "keys", group] if group[0] == "(":
            return [_row(group[1:-1])]
        case ["local", ".", name] if name in module.locals:
            return [_row(module.locals[name])]
    if "?" not in row:
        return []
    start, depth = row.index("?"), 0
    for index in range(start, len(row)):
        depth += {"?": 1, ":": -1}.get(row[index], 0)
        if not depth:
            return [row[start + 1 : index], row[index + 1 :]]
    return []


def _conjuncts(row: Row, module: Module) -> list[Row]:
    separators = {"?", "if"} if "|" in row else {"?", "if", "&"}
    if not separators.isdisjoint(row):
        return [tuple(part) for is_between, part in groupby(row, separators.__contains__) if not is_between]
    return [loop] if (loop := _loop(row)) else _inside(row, module)


def _keyed_by(row: Row, module: Module) -> list[Row]:
    """The expressions whose keys it keeps: a loop's collection, or the repetition of the resource that it names."""
    if len(row) == 3 and (inner := repetition_of(module, ("resource", row[0], row[2])).source):
        return [_row(inner)]
    loop = _loop(row)
    if "in" not in loop or ":" not in loop:
        return _inside(row, module)
    colon = loop.index(":")
    if loop[colon + 1 : colon + 3] in ((loop[1],), (loop[1], "="), (loop[1], "if")):
        return [loop[loop.index("in") + 1 : colon]]
    return [("(", *loop[: loop.index("=") if "=" in loop else len(loop)], ")")]  # its keys, without values or filter


@_remembered
def _loop(row: Row) -> Row:
    """The tokens inside a `for` expression. Empty for anything else."""
    inner = _row(row[0][1:-1]) if len(row) == 1 and row[0][0] in "[{" else ()
    return inner if inner[:1] == ("for",) else ()


@_remembered
def _size(row: Row) -> int | None:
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
