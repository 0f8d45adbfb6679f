"""Reading the plan that an engine prints for people, one resource at a time.

    # aws_instance.web will be updated in-place
    ~ resource "aws_instance" "web" {
          id            = "i-0abc"
        ~ instance_type = "t3.micro" -> "t3.large"
      }

`PrintedChange` reads such a block, and `PrintedActions` reads the actions that are printed after it. Both take the
structure from the brackets, since a pasted log often loses its indentation.
"""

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
_REPLACE_SYMBOLS = {
    "-/+": Action.DESTROY_FIRST,
    "+/-": Action.CREATE_FIRST,
    "./+": Action.FORGET_AND_CREATE,
    "+/.": Action.CREATE_AND_FORGET,
}
_MOVED = pattern(rf"(?:# \(moved from|has moved to) ({ADDRESS})")
_LINE = pattern(rf"(?:([-+~!]|[-+.]/[-+.]|<=)\s++)?(?:({QUOTED}|{NAME})\s*+=\s*+)?(.*)")
_VALUES = pattern(rf"({QUOTED}|[^\s\"]++)(?: -> (.*))?")
_BALANCED = pattern(rf'(?>[^"]++|{QUOTED})*+')
_WRAPPED_ENDINGS = (" =", " ->", " #", " # forces", "(known", "(known after", "(sensitive")
_FORCES = "# forces replacement"
_KNOWN_AFTER_APPLY = "(known after apply)"

_ACTIONS_HEADER = pattern(r"# Actions to be invoked (before|after) this change")
_ACTION_BLOCK = pattern(rf'action "({NAME})" "({NAME})"(?: \{{(\}})?)?$')
_EVENT_VERBS = {Action.UPDATE: "update", Action.DELETE: "destroy"}


@dataclass
class _Scope:
    """A bracket or a heredoc that is still open, with the changes that were found inside it so far."""

    path: AttributePath
    coarse: bool
    """True inside a list, a nested block or a string. A change there can only be placed at the scope's own path."""
    changed: bool = False
    deltas: list[Delta] = field(default_factory=list)


class PrintedChange:
    """Reads the lines after a `# ADDRESS will be ...` header, until the resource's block closes."""

    def __init__(self, header: re.Match[str]) -> None:
        self.address = parse_address(header[1])
        self.deposed_key, phrase = header[2], header[3]
        self.is_drift = phrase.startswith(_DRIFT)
        # Spaces are ignored, since a wrapped line may have lost one.
        words = phrase.replace(" ", "")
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
        self._is_incomplete = False
        self._imports = phrase.startswith("will be imported")

    def change(self) -> Change:
        """The change as read so far. It has values only if the whole block was read, with no line cut or wrapped."""
        shown = Change(self.action, self.reason, self._before_id, self.moved_from, imports=self._imports)
        if not self.closed or self._is_incomplete:
            return shown
        return structs.replace(shown, forced=tuple(self._forced), values=Details(tuple(self._root.deltas), self._after))

    def feed(self, line: str) -> None:
        """Read the next line, which has no indentation."""
        if self.in_heredoc:
            if re.match(r"EOT(?:$|,| -> | #)", line):
                self.in_heredoc = False
                self._close(line)
            return
        if line.startswith("#"):
            self._is_incomplete |= line.startswith("# forces")
            if moved := _MOVED.match(line):
                self.moved_from = parse_address(moved[1])
            self._imports |= line.startswith("# (imported from")
            self.has_reason |= line.startswith("# (because")
            return
        self._is_incomplete |= line == "..." or _is_part_of_a_line(line)
        parts = _LINE.match(line)
        assert parts
        marker, name, rest = parts.groups()
        if not self._scopes:
            if rest.startswith(("resource ", "data ")):
                self.action = _REPLACE_SYMBOLS.get(marker, self.action)
                self._scopes.append(self._root)
                self.closed = rest.endswith("{}")
        elif rest[:1] in "}])" and rest and not name:
            self._close(rest)
        else:
            self._open_or_set(bool(marker), marker == "+", name, rest)

    def _open_or_set(self, changed: bool, added: bool, name: str | None, rest: str) -> None:
        """Read a line inside the resource's block, which either opens a scope or holds a single value."""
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
        """Close the innermost scope, and hand its changes to the scope around it."""
        scope = self._scopes.pop()
        if not self._scopes:
            self.closed = True
            return
        if rest.endswith(_FORCES):
            self._forced.append(scope.path)
        deltas = scope.deltas
        if _KNOWN_AFTER_APPLY in rest:
            deltas = [Delta(scope.path, HIDDEN, UNKNOWN)]
        elif scope.coarse and (deltas or scope.changed):
            deltas = [
                Delta(scope.path, HIDDEN, HIDDEN if all(delta.known for delta in deltas) else UNKNOWN, exact=False)
            ]
        self._scopes[-1].deltas.extend(deltas)


class PrintedActions:
    """Reads the `action` blocks that a plan prints after the change that triggers them."""

    def __init__(self) -> None:
        self._trigger: Address | None = None
        self._verb = ""
        self._event: Event | None = None
        self._depth = 0

    def follow(self, trigger: Address, action: Action) -> None:
        """Take the actions that come next as triggered by this change."""
        self._trigger, self._verb, self._event, self._depth = trigger, _EVENT_VERBS.get(action, "create"), None, 0

    def end(self) -> None:
        self._trigger, self._event, self._depth = None, None, 0

    def feed(self, line: str, invocations: list[Invocation]) -> bool:
        """Whether the line belongs to the list of actions. If it opens an action's block, add that to `invocations`."""
        if self._depth:
            self._depth += line.endswith(("{", "[", "(")) - line.startswith(("}", "]", ")"))
        elif self._trigger and (header := _ACTIONS_HEADER.match(line)):
            self._event = Event(f"{header[1]}_{self._verb}")
        elif block := _ACTION_BLOCK.match(line):
            self._depth = int(line.endswith("{"))
            if self._trigger and self._event:
                action = Address(self._trigger.module, block[1], block[2], mode="action")
                invocations.append(
                    Invocation(action, self._trigger, self._event, (0, len(invocations)), lacks_key=True)
                )
        else:
            return False
        return True


def _is_part_of_a_line(line: str) -> bool:
    """Whether the line is a piece of a longer one that was wrapped.

    Such a piece ends inside a string or a remark like `(known after apply)`, or it begins or ends at `=` or `->`.
    """
    in_string = not _BALANCED.fullmatch(line) if "\\" in line else line.count('"') % 2 == 1
    return in_string or line.endswith(_WRAPPED_ENDINGS) or line.startswith(("=", "->"))


def _before_and_after(text: str, added: bool) -> tuple[Any, Any]:
    values = _VALUES.fullmatch(text)
    # This is text such as `(sensitive value)`, which can stand for an unknown value too.
    if not values:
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
