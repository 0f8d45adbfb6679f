"""The question that an engine asks before it applies, to the byte, since scripts wait for it."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from tfmend.evidence.engines import TOFU
from tfmend.evidence.invocations import Callee
from tfmend.text import printable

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


def invoke_question(callees: Sequence[Callee]) -> str:
    """tfmend's own question, on whether to invoke the lost actions."""
    listed = "".join(f"  {printable(str(each))}\n" for each in callees)
    return f"\nAn earlier run lost these actions:\n{listed}Invoke them now? Only 'yes' will be accepted: "


def unanswered(was_interrupted: bool) -> str:
    return f"\nError: error asking for approval: {'interrupted' if was_interrupted else 'EOF'}\n\n"
