"""One resource's change as the engines print it. Braces give the structure, since pasting loses indentation."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from msgspec import structs

from tfmend.lazy import pattern
from tfmend.read.actions import Event, Invocation
from tfmend.read.address import ADDRESS, NAME, QUOTED, Address, parse_address
from tfmend.read.plan.plan import Action, Change, Details, Reason
from tfmend.read.state import id_text
from tfmend.read.values import HIDDEN, MAX_NESTING, UNKNOWN, AttributePath, Delta, is_masked, legible_id

HEADER = pattern(rf"# ({ADDRESS})(?: \(deposed object (\w+)\))? ((?:will|must|is tainted,|has) .*)")

_PHRASES = (
    ("will be replaced due", Action.REPLACE, Reason.TRIGGERED),
    ("will be replaced, as requested", Action.REPLACE, Reason.REQUESTED),
    ("is tainted", Action.REPLACE, Reason.TAINTED),
    ("must be replaced", Action.REPLACE, Reason.CANNOT_UPDATE),
    ("will be updated", Action.UPDATE, Reason.OTHER),
    ("will be created", Action.CREATE, Reason.OTHER),
    ("will be destroyed", Action.DELETE, Reason.OTHER),
    ("will no longer be managed", Action.FORGET, Reason.OTHER),
    ("will be removed from", Action.FORGET, Reason.OTHER),
    ("will be imported", Action.NO_OP, Reason.OTHER),
    ("has moved to", Action.NO_OP, Reason.OTHER),
)
_DRIFT = ("has changed", "has been deleted")
_ORDER = {"-/+": Action.DESTROY_FIRST, "+/-": Action.CREATE_FIRST, "./+": Action.FORGET_AND_CREATE}
_MOVED = pattern(rf"(?:# \(moved from|has moved to) ({ADDRESS})")
_LINE = pattern(rf"(?:([-+~!]|[-+.]/[-+.]|<=)\s++)?(?:({QUOTED}|{NAME})\s*+=\s*+)?(.*)")
_VALUES = pattern(rf"({QUOTED}|[^\s\"]++)(?: -> (.*))?")
_BALANCED = pattern(rf'(?>[^"]++|{QUOTED})*+')
_UNFINISHED = (" =", " ->", " #", " # forces", "(known", "(known after", "(sensitive")
_FORCES = "# forces replacement"
_LATER = "(known after apply)"


@dataclass
class _Scope:
    path: AttributePath
    coarse: bool  # inside a list, a block or a string, where a printed position is not a path
    changed: bool = False
    deltas: list[Delta] = field(default_factory=list)


class PrintedChange:
    """A reader of the lines after a `# ADDRESS will be ...` header, until the resource's block closes."""

    def __init__(self, header: re.Match[str]) -> None:
        self.address = parse_address(header[1])
        self.deposed_key, phrase = header[2], header[3]
        self.is_drift = phrase.startswith(_DRIFT)
        words = phrase.replace(" ", "")  # a wrap may have cost one
        self.action, self.reason = next(
            ((action, why) for start, action, why in _PHRASES if words.startswith(start.replace(" ", ""))),
            (Action.UNRECOGNISED, Reason.OTHER),
        )
        self.moved_from: Address | None = None
        if moved := _MOVED.match(phrase):
            self.moved_from, self.address = self.address, parse_address(moved[1])
        self.closed = self.in_heredoc = self.has_reason = False
        self._root = _Scope((), coarse=False)
        self._scopes: list[_Scope] = []
        self._forced: list[AttributePath] = []
        self._before_id: str | None = None
        self._after: dict[str, Any] = {}
        self._elided = False
        self._imports = phrase.startswith("will be imported")

    def change(self) -> Change:
        shown = Change(self.action, self.reason, self._before_id, self.moved_from, imports=self._imports)
        if not self.closed or self._elided:
            return shown
        return structs.replace(shown, forced=tuple(self._forced), values=Details(tuple(self._root.deltas), self._after))

    def feed(self, line: str) -> None:
        if self.in_heredoc:
            if re.match(r"EOT(?:$|,| -> | #)", line):
                self.in_heredoc = False
                self._close(line)
            return
        if line.startswith("#"):
            self._elided |= line.startswith("# forces")
            if moved := _MOVED.match(line):
                self.moved_from = parse_address(moved[1])
            self._imports |= line.startswith("# (imported from")
            self.has_reason |= line.startswith("# (because")
            return
        self._elided |= line == "..." or _is_part_of_a_line(line)
        parts = _LINE.match(line)
        assert parts
        marker, name, rest = parts.groups()
        if not self._scopes:
            if rest.startswith(("resource ", "data ")):
                self.action = _ORDER.get(marker, self.action)
                self._scopes.append(self._root)
                self.closed = rest.endswith("{}")
        elif rest[:1] in "}])" and rest and not name:
            self._close(rest)
        else:
            self._entry(bool(marker), marker == "+", name, rest)

    def _entry(self, changed: bool, added: bool, name: str | None, rest: str) -> None:
        scope = self._scopes[-1]
        text = rest.removesuffix(_FORCES).removesuffix("# whitespace changes").strip().removesuffix(",")
        step = str(_literal(name)) if name and name[0] == '"' else name or text.partition(" ")[0]
        path = scope.path if scope.coarse else (*scope.path, step)
        if rest.endswith(_FORCES):
            self._forced.append(path)
        self.in_heredoc = text.endswith("<<-EOT")
        if self.in_heredoc or text.endswith(("{", "[", "(")):
            is_map = bool(name) and text == "{" and len(path) < MAX_NESTING
            self._scopes.append(_Scope(path, scope.coarse or not is_map, changed))
        else:
            self._value(scope, path, text, changed, added)

    def _value(self, scope: _Scope, path: AttributePath, text: str, changed: bool, added: bool) -> None:
        before, after = _before_and_after(text, added)
        if len(path) == 1 and not scope.coarse:
            self._after[str(path[0])] = after if changed else before
            if path[0] == "id" and not added:
                self._before_id = legible_id(id_text(before))
        if changed:
            scope.deltas.append(Delta(path, before, after))

    def _close(self, rest: str) -> None:
        scope = self._scopes.pop()
        if not self._scopes:
            self.closed = True
            return
        if rest.endswith(_FORCES):
            self._forced.append(scope.path)
        found = scope.deltas
        if _LATER in rest:
            found = [Delta(scope.path, HIDDEN, UNKNOWN)]
        elif scope.coarse and (found or scope.changed):
            found = [Delta(scope.path, HIDDEN, HIDDEN if all(delta.known for delta in found) else UNKNOWN, exact=False)]
        self._scopes[-1].deltas.extend(found)


def _is_part_of_a_line(line: str) -> bool:
    """Whether a wrap left it: it ends in a string, in a remark or at an operator, or it begins at an operator."""
    in_string = not _BALANCED.fullmatch(line) if "\\" in line else line.count('"') % 2 == 1
    return in_string or line.endswith(_UNFINISHED) or line.startswith(("=", "->"))


def _before_and_after(text: str, added: bool) -> tuple[Any, Any]:
    values = _VALUES.fullmatch(text)
    if not values:  # a sensitive value may be unknown as well
        return HIDDEN, None if text.endswith("-> null") else UNKNOWN
    if added:
        return None, _literal(values[1])
    return _literal(values[1]), _literal(values[2] or "null")


def _literal(text: str) -> Any:
    if text.startswith("("):
        return UNKNOWN
    try:
        return HIDDEN if is_masked(text) else json.loads(text)
    except (ValueError, RecursionError):
        return HIDDEN


# MERGED: The actions in a printed plan, which follow the change that triggers them.

_HEADER = pattern(r"# Actions to be invoked (before|after) this change")
_BLOCK = pattern(rf'action "({NAME})" "({NAME})"(?: \{{(\}})?)?$')
_VERBS = {Action.UPDATE: "update", Action.DELETE: "destroy"}


class PrintedActions:
    def __init__(self) -> None:
        self._trigger: Address | None = None
        self._verb = ""
        self._event: Event | None = None
        self._depth = 0

    def follow(self, trigger: Address, action: Action) -> None:
        self._trigger, self._verb, self._event, self._depth = trigger, _VERBS.get(action, "create"), None, 0

    def end(self) -> None:
        self._trigger, self._event, self._depth = None, None, 0

    def feed(self, line: str, found: list[Invocation]) -> bool:
        """Whether the line is theirs."""
        if self._depth:
            self._depth += line.endswith(("{", "[", "(")) - line.startswith(("}", "]", ")"))
        elif self._trigger and (header := _HEADER.match(line)):
            self._event = Event(f"{header[1]}_{self._verb}")
        elif block := _BLOCK.match(line):
            self._depth = int(line.endswith("{"))
            if self._trigger and self._event:
                action = Address(self._trigger.module, block[1], block[2], mode="action")
                found.append(Invocation(action, self._trigger, self._event, (0, len(found)), lacks_key=True))
        else:
            return False
        return True
