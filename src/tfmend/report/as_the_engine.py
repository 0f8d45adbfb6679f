"""Makes `tfmend apply` look like `terraform apply`, to people and to the scripts that read its output.

tfmend runs `plan -out=FILE` and then `apply FILE`, so that it can check the plan in between. `Transcript` edits the
output of those two commands to read as the output of one apply. The saved logs are not edited. `Approval` is the
question that the engine would have asked in between. The few questions that tfmend adds are here too.
"""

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

# These patterns match the engine's output with colour, without colour, and with -json.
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
"""The start of a warning, of the plan, of the closing summary, or of a line of progress."""
_SAVED_PLAN_ADVICE = re.compile(
    rb'(?:\x1b\[90m)?\n(?:\xe2\x94\x80)*(?:\x1b\[0m)?\n+Saved\s+the\s+plan\s+to:.*?\n +\w+ apply "[^\n]*\n', re.DOTALL
)
"""The closing "Saved the plan to: ..." paragraph, with the horizontal line above it."""
_HOW_TO_APPLY = re.compile(
    rb'(\n((?:\xe2\x94\x80)+)(?:\x1b\[0m)?\n.*?)^Saved\s+the\s+plan\s+to:.*?\n +(\w+) apply "[^\n]*',
    re.DOTALL | re.MULTILINE,
)
"""The same paragraph, with groups for the text before it, the horizontal line and the program's name."""
_NOT_SAVED = (
    "Note: You didn't use the -out option to save this plan, so {product} can't guarantee to take exactly these "
    'actions if you run "{program} apply" now.'
)
_REPLAYED = re.compile(rb'\{"@level".*"type":"(?:version|planned_change|planned_action_invocation)"')
"""The -json messages that `apply FILE` prints again, although the plan has printed them."""
_ONLY_FOR_SAVED_PLANS = b"Ignoring variable when applying a saved plan"
_CHECK = b"Check block assertion"
"""Marks the warning of a `check` block. Checks run in both the plan and the apply, so both warnings are shown."""

_BOLD, _RESET = "\x1b[1m", "\x1b[0m"
_NO_UNDO = "There is no undo. Only 'yes' will be accepted to confirm."

# tfmend's own questions, before it changes the state.
PUSH_QUESTION = "\ntfmend: The last run did not save its state. Type yes to back up the backend's and push that one: "
REWIND_QUESTION = "tfmend: Type yes to back up the state and rewind it. The plan comes next: "


class Transcript:
    """Receives the engine's output as it arrives, and passes an edited copy to `write`.

    Feed the plan's output to `planning`, and then call `planned`. Feed the apply's output to `applying`, and then call
    `end`.

    With -auto-approve, the engine prints the plan's warnings after the apply and not before it. `defers_warnings` asks
    for that order.
    """

    def __init__(self, write: Callable[[int, bytes], None], defers_warnings: bool) -> None:
        self._write, self._defers_warnings = write, defers_warnings
        self._shown_before_plan = bytearray()
        self._held = {_STDOUT: b"", _STDERR: b""}  # what has arrived and is not shown yet
        self._is_holding = False
        self._plan_warnings: set[bytes] = set()  # the apply must not repeat these
        self._deferred = b""  # the plan's warnings that are shown after the apply

    def planning(self, descriptor: int, data: bytes) -> None:
        """Show the output of `plan` as it arrives, until the plan itself begins. Hold the rest for `planned`.

        Holding it delays nothing, since the engine prints the whole plan at once, just before it exits.
        """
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
        self._shown_before_plan += text[:end] if descriptor == _STDOUT else b""
        self._release(descriptor, end)

    def planned(self, succeeded: bool, shows_plan: bool = True) -> None:
        """Show the held plan, without its advice on how to apply the saved file.

        Pass `shows_plan=False` if planning failed before any resource was planned. A real apply prints no plan then.
        """
        parts, self._deferred = _parts(_SAVED_PLAN_ADVICE.sub(b"", self._held[_STDOUT])), b""
        self._plan_warnings |= {
            _identity(part) for part in (*_parts(bytes(self._shown_before_plan)), *parts) if _is_warning(part)
        }
        if not shows_plan:
            parts = [part for part in parts if not re.search(_PLAN, part, re.MULTILINE)]
        if succeeded and self._defers_warnings:
            self._deferred = b"".join(part for part in parts if _is_warning(part) and _CHECK not in part)
            parts = [part for part in parts if not _is_warning(part)]
        self._held[_STDOUT], self._is_holding = b"".join(parts), False
        self._release(_STDOUT)
        self._release(_STDERR)

    def planned_only(self) -> None:
        """Call this in place of `planned` when no apply follows. The output then reads as a `plan` without -out."""
        self._held[_STDOUT] = _HOW_TO_APPLY.sub(_not_saved, self._held[_STDOUT])
        self._release(_STDOUT)
        self._release(_STDERR)

    def applying(self, descriptor: int, data: bytes) -> None:
        """Show the output of `apply FILE` as it arrives, without what the plan has shown already."""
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
        """Show whatever is still held or deferred."""
        self._held[_STDOUT] += self._deferred
        self._deferred = b""
        self._release(_STDOUT)

    def _is_needless(self, warning: bytes) -> bool:
        return _ONLY_FOR_SAVED_PLANS in warning or (_identity(warning) in self._plan_warnings and _CHECK not in warning)

    def _release(self, descriptor: int, end: int | None = None) -> None:
        """Show the held output up to `end`, or all of it."""
        text = self._held[descriptor]
        self._held[descriptor] = b"" if end is None else text[end:]
        self._write(descriptor, text[:end])


def _not_saved(advice: re.Match[bytes]) -> bytes:
    """The engine's "You didn't use the -out option" note, wrapped to the width of the horizontal line above it."""
    rule, program = advice[2].decode(), advice[3].decode()
    note = _NOT_SAVED.format(product="OpenTofu" if program == "tofu" else "Terraform", program=program)
    return advice[1] + textwrap.fill(note, len(rule), break_long_words=False, break_on_hyphens=False).encode()


def _start_of_blank_line(text: bytes, at: int) -> int:
    """Where the plan starts, given that its pattern matched at `at`.

    The engine opens a plan with a blank line, which may have colour codes. That line belongs to the plan.
    """
    start = text.rfind(b"\n", 0, at) + 1
    return start if re.fullmatch(_COLOUR, text[start:at]) else at + 1


def _parts(text: bytes) -> list[bytes]:
    """The output, cut into pieces at each `_BOUNDARY`."""
    starts = [0, *(boundary.start() for boundary in _BOUNDARY.finditer(text)), len(text)]
    return [text[start:end] for start, end in pairwise(starts) if start < end]


def _is_warning(part: bytes) -> bool:
    return bool(re.match(_WARNING, part))


def _identity(warning: bytes) -> bytes:
    """The warning without its colours and timestamp, so that a repeat of it compares equal."""
    return re.sub(rb'"@timestamp":"[^"]*"|' + _COLOUR, b"", warning).strip()


class Mode(Enum):
    """The kind of plan, which decides the wording of the engine's question."""

    NORMAL = "normal"
    DESTROY = "destroy"
    REFRESH = "refresh-only"
    INVOKE = "invoke"


class Approval(NamedTuple):
    """The question that the engine asks before it applies. It is copied byte for byte, since scripts wait for it."""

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
        """What the engine prints after any answer but "yes"."""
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


def invoke_question(action_calls: Sequence[ActionCall]) -> str:
    """tfmend's own question, on whether to invoke the lost actions."""
    listed = "".join(f"  {printable(str(action_call))}\n" for action_call in action_calls)
    return f"\nAn earlier run lost these actions:\n{listed}Invoke them now? Only 'yes' will be accepted: "


def unanswered(was_interrupted: bool) -> str:
    """The error that the engine prints when its question is interrupted, or when stdin has ended."""
    return f"\nError: error asking for approval: {'interrupted' if was_interrupted else 'EOF'}\n\n"
