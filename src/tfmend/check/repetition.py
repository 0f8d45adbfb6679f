"""How many instances a block has, as far as its count, for_each or enabled shows without evaluating anything.

For example, `count = var.on ? 2 : 0` has the outcomes `2` and `0`. So the block can have no instance, and `var.on`
decides that. Expressions are handled as tokens, in which a whole bracketed group is one token.
"""

import re
from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from tfmend.read.config.expressions import Mention, mentions, without_layout, words_of
from tfmend.read.config.modules import Labels, Module

MAX_STEPS = 200
"""The most steps that an expression is followed for, since locals can refer to each other in a circle."""

_EITHER = re.compile(r"\| ?\||\b(?:anytrue|coalesce\w*|concat|max|merge|setunion|try) ?\(| \+ ")
"""The operators and functions with which one of several inputs can be enough to give an instance."""

Tokens = tuple[str, ...]
"""An expression's tokens. `length(var.names)` is ("length", "(var.names)")."""
# Many blocks may share one large local, so the work on each expression is cached.
_cached = lru_cache(maxsize=4096)


class Repeat(StrEnum):
    """The argument that decides a block's instances. `enabled` is OpenTofu's, and stands in the lifecycle block."""

    SINGLE = "single"
    COUNT = "count"
    FOR_EACH = "for_each"
    ENABLED = "enabled"


class Inputs(NamedTuple):
    """The variables, data sources and other values that an expression depends on."""

    names: frozenset[Mention]
    any_may_suffice: bool
    """Whether one of the inputs alone may be enough for an instance, as with `||`."""

    def is_met_by(self, others: frozenset[Mention]) -> bool:
        """Whether a block whose instances depend on `others` seems to be under this condition too."""
        return self.names <= others or (self.any_may_suffice and not self.names.isdisjoint(others))


class Repetition(NamedTuple):
    """One block's count, for_each or enabled. `source` is the expression, and is empty if the block has none."""

    kind: Repeat
    source: str
    module: Module

    @property
    def is_keyed(self) -> bool:
        return self.kind in (Repeat.COUNT, Repeat.FOR_EACH)

    @property
    def own_key(self) -> str:
        return "count.index" if self.kind is Repeat.COUNT else "each.key"

    def outcomes(self) -> list[Tokens]:
        """The expressions that it can come out as, found by following conditionals, locals and conversions."""
        return self._unfolded(_inside)

    def conditions(self) -> Iterator[Inputs]:
        """The inputs of each condition that must hold for the block to have an instance. `a && b` is two conditions."""
        return (self._replace(source=" ".join(tokens)).inputs() for tokens in self._unfolded(_conjuncts))

    def key_sources(self) -> set[str]:
        """The collections that the block takes all or some of its keys from."""
        return {_as_text(tokens) for tokens in self._unfolded(_keyed_by) if _size(tokens) != 0}

    def _unfolded(self, parts: Callable[[Tokens, Module], list[Tokens]]) -> list[Tokens]:
        """Split the expression with `parts`, and those parts in turn, and return the ones that split no further."""
        finished, pending = [], [_tokens(self.source)]
        for _ in range(MAX_STEPS):
            if not pending:
                break
            tokens = pending.pop()
            if inner := parts(tokens, self.module):
                pending += inner
            else:
                finished.append(tokens)
        return finished + pending

    def sizes(self) -> list[int | None]:
        """How many instances each outcome gives. None for an outcome that is not a literal."""
        return [1] if self.kind is Repeat.SINGLE else list(map(_size, self.outcomes()))

    def can_be_empty(self) -> bool:
        """Whether the block can have no instance: an outcome or its default is empty, or a `for` has an `if`."""
        if self.kind is Repeat.ENABLED:
            return self.sizes() != [1]
        return any(_size(self._or_default(tokens)) == 0 or "if" in _loop(tokens) for tokens in self.outcomes())

    def inputs(self) -> Inputs:
        """The values that decide the instances, followed through locals and other blocks' count or for_each."""
        names: set[Mention] = set()
        seen: set[Mention] = set()
        pending, either = [self.source], False
        while pending:
            direct = _direct_inputs(pending.pop())
            either |= direct.any_may_suffice
            for name in direct.names - seen:
                seen.add(name)
                labels = name if name[0] == "data" else ("resource", *name)
                if name[0] == "local" and name[-1] in self.module.locals:
                    pending.append(self.module.locals[name[-1]])
                elif labels in self.module and (inner := repetition_of(self.module, labels).source):
                    pending.append(inner)
                elif labels in self.module or name[0] in ("var", "local", "module", "terraform"):
                    names.add(name)
        return Inputs(frozenset(names), either)

    def _or_default(self, tokens: Tokens) -> Tokens:
        """For a plain `var.NAME`, that variable's default. Any other expression stays as it is."""
        is_variable = len(tokens) == 3 and tokens[:2] == ("var", ".")
        return _tokens(self.module.argument(("variable", tokens[2]), "default")) if is_variable else tokens


def repetition_of(module: Module, labels: Labels) -> Repetition:
    for kind in (Repeat.COUNT, Repeat.FOR_EACH):
        if source := module.argument(labels, kind):
            return Repetition(kind, source, module)
    source = module.lifecycle(labels, Repeat.ENABLED)
    return Repetition(Repeat.ENABLED if source else Repeat.SINGLE, source, module)


@_cached
def _tokens(source: str) -> Tokens:
    return tuple(words_of(source))


@_cached
def _as_text(tokens: Tokens) -> str:
    return without_layout(" ".join(tokens))


@_cached
def _direct_inputs(source: str) -> Inputs:
    names = frozenset(mention[: 3 if mention[0] == "data" else 2] for mention in mentions(source))
    return Inputs(names, bool(_EITHER.search(source)))


def _inside(tokens: Tokens, module: Module) -> list[Tokens]:
    """What the expression can come out as, one step down. Empty if it cannot be taken apart.

    That is the inside of parentheses or of a call such as toset(), a local's definition, or a conditional's branches.
    """
    match tokens:
        case [group] | ["length" | "toset" | "tomap" | "tolist" | "keys", group] if group[0] == "(":
            return [_tokens(group[1:-1])]
        case ["local", ".", name] if name in module.locals:
            return [_tokens(module.locals[name])]
    if "?" not in tokens:
        return []
    start, depth = tokens.index("?"), 0
    for index in range(start, len(tokens)):
        depth += {"?": 1, ":": -1}.get(tokens[index], 0)
        if not depth:
            return [tokens[start + 1 : index], tokens[index + 1 :]]
    return []


def _conjuncts(tokens: Tokens, module: Module) -> list[Tokens]:
    """The expression split at `&&`, `?` and `if`. If it also has `||`, an `&&` need not hold, and does not split."""
    separators = {"?", "if"} if "|" in tokens else {"?", "if", "&"}
    if not separators.isdisjoint(tokens):
        return [tuple(part) for is_between, part in groupby(tokens, separators.__contains__) if not is_between]
    return [loop] if (loop := _loop(tokens)) else _inside(tokens, module)


def _keyed_by(tokens: Tokens, module: Module) -> list[Tokens]:
    """The expressions whose keys this one keeps, one step down.

    For `{for k, v in var.all : k => v}` that is `var.all`. For a resource's name, it is that resource's for_each.
    """
    if len(tokens) == 3 and (inner := repetition_of(module, ("resource", tokens[0], tokens[2])).source):
        return [_tokens(inner)]
    loop = _loop(tokens)
    if "in" not in loop or ":" not in loop:
        return _inside(tokens, module)
    colon = loop.index(":")
    if loop[colon + 1 : colon + 3] in ((loop[1],), (loop[1], "="), (loop[1], "if")):
        return [loop[loop.index("in") + 1 : colon]]
    # The loop makes new keys. It stands for itself, without the values and the filter that follow `=>`.
    return [("(", *loop[: loop.index("=") if "=" in loop else len(loop)], ")")]


@_cached
def _loop(tokens: Tokens) -> Tokens:
    """The tokens inside a `for` expression. Empty for anything else."""
    inner = _tokens(tokens[0][1:-1]) if len(tokens) == 1 and tokens[0][0] in "[{" else ()
    return inner if inner[:1] == ("for",) else ()


@_cached
def _size(tokens: Tokens) -> int | None:
    """How many instances a literal gives: a number, a bool, a list or a map. None for any other expression."""
    if len(tokens) != 1:
        return None
    token = tokens[0]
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
