"""Makes the output of `plan -out` and `apply PLAN` read as that of one `apply`. The logs keep every byte."""

import re
import textwrap
from collections.abc import Callable, Sequence
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

from tfmend.read.actions import ActionCall
from tfmend.read.engines import TOFU
from tfmend.text import printable

_STDOUT, _STDERR = 1, 2
_COLOUR = rb"(?:\x1b\[[0-9;]*m)*"
_PROMPT = re.compile(rb"Enter a value:" + _COLOUR + rb" " + _COLOUR + rb"\Z")
_JSON_WARNING = rb'^\{"@level":"warn"'
_WARNING = rb"\x1b\[33m\xe2\x95\xb7|\nWarning: |\n(?:\x1b\[1m\x1b\[33m)?Warnings:(?:\x1b\[0m)?\n|" + _JSON_WARNING
_PLAN = (
    rb"^" + _COLOUR + rb"(?:(?:Terraform|OpenTofu) (?:used the selected|will perform|planned the)|No changes\."
    rb"|Changes to Outputs:|Note:" + _COLOUR + rb" Objects|Planning failed\.)"
    rb'|^\{"@level".*"type":"change_summary"'
)
_SUMMARY = rb'(?:\x1b\[0m\x1b\[1m\x1b\[32m)?\n(?:Apply|Destroy) complete!|^\{"@level".*"type":"change_summary"'
_OTHER = rb'^\{"@level"|^' + _COLOUR + rb"(?:\S.*: \w+ing[\w ]*\.\.\.|(?:Acquiring|Releasing) state lock)"
_BOUNDARY = re.compile(b"|".join((_WARNING, _SUMMARY, rb"\n?(?:" + _PLAN + b")", _OTHER)), re.MULTILINE)
_ADVICE = re.compile(
    rb'(?:\x1b\[90m)?\n(?:\xe2\x94\x80)*(?:\x1b\[0m)?\n+Saved\s+the\s+plan\s+to:.*?\n +\w+ apply "[^\n]*\n', re.DOTALL
)
_HOW_TO_APPLY = re.compile(
    rb'(\n((?:\xe2\x94\x80)+)(?:\x1b\[0m)?\n.*?)^Saved\s+the\s+plan\s+to:.*?\n +(\w+) apply "[^\n]*',
    re.DOTALL | re.MULTILINE,
)
_NOT_SAVED = (
    "Note: You didn't use the -out option to save this plan, so {product} can't guarantee to take exactly these "
    'actions if you run "{program} apply" now.'
)
_REPLAYED = re.compile(rb'\{"@level".*"type":"(?:version|planned_change|planned_action_invocation)"')
_ONLY_FOR_SAVED_PLANS = b"Ignoring variable when applying a saved plan"
_CHECK = b"Check block assertion"


class Transcript:
    """The output as shown. With -auto-approve an engine prints the plan's warnings last; otherwise before it asks."""

    def __init__(self, write: Callable[[int, bytes], None], defers_warnings: bool) -> None:
        self._write, self._defers_warnings = write, defers_warnings
        self._early = bytearray()
        self._held = {_STDOUT: b"", _STDERR: b""}
        self._is_holding = False
        self._seen: set[bytes] = set()
        self._deferred = b""

    def planning(self, descriptor: int, data: bytes) -> None:
        """Live until the plan itself is printed, which the engine does all at once as it ends."""
        self._held[descriptor] += data
        if self._is_holding:
            return
        text = self._held[descriptor]
        if descriptor == _STDERR:
            end = len(text)
        elif plan := re.search(rb"(?:\x1b\[[0-9;]*m|\n)?(?:" + _PLAN + b")", text, re.MULTILINE):
            self._is_holding, end = True, _start_of_blank_line(text, plan.start())
        elif _PROMPT.search(text):
            end = len(text)
        else:
            end = text.rfind(b"\n") + 1
        self._early += text[:end] if descriptor == _STDOUT else b""
        self._release(descriptor, end)

    def planned(self, succeeded: bool, shows_plan: bool = True) -> None:
        """An apply whose planning failed before any resource shows no plan."""
        parts, self._deferred = _parts(_ADVICE.sub(b"", self._held[_STDOUT])), b""
        self._seen |= {_identity(each) for each in (*_parts(bytes(self._early)), *parts) if _is_warning(each)}
        if not shows_plan:
            parts = [each for each in parts if not re.search(_PLAN, each, re.MULTILINE)]
        if succeeded and self._defers_warnings:
            self._deferred = b"".join(each for each in parts if _is_warning(each) and _CHECK not in each)
            parts = [each for each in parts if not _is_warning(each)]
        self._held[_STDOUT], self._is_holding = b"".join(parts), False
        self._release(_STDOUT)
        self._release(_STDERR)

    def planned_only(self) -> None:
        """In place of `planned`, to read as a `plan` that was given no -out."""
        self._held[_STDOUT] = _HOW_TO_APPLY.sub(_not_saved, self._held[_STDOUT])
        self._release(_STDOUT)
        self._release(_STDERR)

    def applying(self, descriptor: int, data: bytes) -> None:
        if descriptor == _STDERR:
            self._write(descriptor, data)
            return
        text = self._held[_STDOUT] + data
        end = len(text) if _PROMPT.search(text) else text.rfind(b"\n") + 1
        self._held[_STDOUT], shown = text[end:], []
        for part in _parts(text[:end]):
            if _REPLAYED.match(part) or (_is_warning(part) and self._is_needless(part)):
                continue
            if _is_warning(part) or re.match(_SUMMARY, part) or part.startswith(b'{"@level":"error"'):
                shown.append(self._deferred)
                self._deferred = b""
            shown.append(part)
        self._write(_STDOUT, b"".join(shown))

    def end(self) -> None:
        self._held[_STDOUT] += self._deferred
        self._deferred = b""
        self._release(_STDOUT)

    def _is_needless(self, warning: bytes) -> bool:
        return _ONLY_FOR_SAVED_PLANS in warning or (_identity(warning) in self._seen and _CHECK not in warning)

    def _release(self, descriptor: int, end: int | None = None) -> None:
        text = self._held[descriptor]
        self._held[descriptor] = b"" if end is None else text[end:]
        self._write(descriptor, text[:end])


def _not_saved(advice: re.Match[bytes]) -> bytes:
    """The note that no plan was saved. The engine wraps its words to the width of the rule above them."""
    rule, program = advice[2].decode(), advice[3].decode()
    note = _NOT_SAVED.format(product="OpenTofu" if program == "tofu" else "Terraform", program=program)
    return advice[1] + textwrap.fill(note, len(rule), break_long_words=False, break_on_hyphens=False).encode()


def _start_of_blank_line(text: bytes, at: int) -> int:
    """Where a plan starts. The engine opens it with a blank line, perhaps coloured, which belongs to it."""
    start = text.rfind(b"\n", 0, at) + 1
    return start if re.fullmatch(_COLOUR, text[start:at]) else at + 1


def _parts(text: bytes) -> list[bytes]:
    starts = [0, *(each.start() for each in _BOUNDARY.finditer(text)), len(text)]
    return [text[start:end] for start, end in pairwise(starts) if start < end]


def _is_warning(part: bytes) -> bool:
    return bool(re.match(_WARNING, part))


def _identity(warning: bytes) -> bytes:
    return re.sub(rb'"@timestamp":"[^"]*"|' + _COLOUR, b"", warning).strip()


# MERGED: The question that an engine asks before it applies, to the byte, since scripts wait for it.

_BOLD, _RESET = "\x1b[1m", "\x1b[0m"
_NO_UNDO = "There is no undo. Only 'yes' will be accepted to confirm."


class Mode(Enum):
    NORMAL = "normal"
    DESTROY = "destroy"
    REFRESH = "refresh-only"
    INVOKE = "invoke"


class Approval(NamedTuple):
    engine: str
    mode: Mode
    workspace: str
    colour: bool

    @property
    def _name(self) -> str:
        return "OpenTofu" if self.engine == TOFU else "Terraform"

    def question(self) -> str:
        query, *details = self._lines()
        bold, reset = (_BOLD, _RESET) if self.colour else ("", "")
        description = "".join(f"  {line}\n" for line in details)
        return f"{reset}{bold}\n{query}{reset}\n{description}\n  {bold}Enter a value:{reset} {reset}"

    def declined(self) -> str:
        return "Destroy cancelled.\n" if self.mode is Mode.DESTROY else "Apply cancelled.\n"

    def _lines(self) -> tuple[str, str, str]:
        name, is_default = self._name, self.workspace == "default"
        where = "" if is_default else f' in workspace "{self.workspace}"'
        match self.mode:
            case Mode.DESTROY:
                detail = f"{name} will destroy all your managed infrastructure, as shown above."
                return f"Do you really want to destroy all resources{where}?", detail, _NO_UNDO
            case Mode.REFRESH:
                state = f"the {name} state" + ("" if is_default else f' for "{self.workspace}"')
                detail = f"{name} will write these changes to the state without modifying any real infrastructure."
                return f"Would you like to update {state} to reflect these detected changes?", detail, _NO_UNDO
            case Mode.INVOKE:
                detail = (
                    f"{name} will invoke the actions described above, and any changes will be written to the state "
                    "without modifying real infrastructure"
                )
                return "Would you like to invoke the specified actions?", detail, _NO_UNDO
            case Mode.NORMAL:
                detail = f"{name} will perform the actions described above."
                return (
                    f"Do you want to perform these actions{where}?",
                    detail,
                    "Only 'yes' will be accepted to approve.",
                )


PUSH_QUESTION = "\ntfmend: The last run did not save its state. Type yes to back up the backend's and push that one: "
REWIND_QUESTION = "tfmend: Type yes to back up the state and rewind it. The plan comes next: "


def invoke_question(action_calls: Sequence[ActionCall]) -> str:
    """tfmend's own question, on whether to invoke the lost actions."""
    listed = "".join(f"  {printable(str(each))}\n" for each in action_calls)
    return f"\nAn earlier run lost these actions:\n{listed}Invoke them now? Only 'yes' will be accepted: "


def unanswered(was_interrupted: bool) -> str:
    return f"\nError: error asking for approval: {'interrupted' if was_interrupted else 'EOF'}\n\n"
