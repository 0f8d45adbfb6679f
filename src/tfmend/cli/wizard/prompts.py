"""The wizard's prompts. Ctrl-C in any of them raises KeyboardInterrupt."""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

import questionary

from tfmend.cli.output import show
from tfmend.report.lines import Line, paragraph
from tfmend.text import printable

_T = TypeVar("_T")


def say(text: str, style: str = "") -> None:
    show([Line(), paragraph(text, style=style)])


def confirm(question: str) -> bool:
    """Whether the user says yes. The default is no, and a yes needs Enter too."""
    return bool(questionary.confirm(printable(question), default=False, auto_enter=False).unsafe_ask())


def select(question: str, answers: Mapping[str, _T]) -> _T:
    return answers[questionary.select(printable(question), list(answers), instruction=" ").unsafe_ask()]


def text(question: str) -> str:
    return str(questionary.text(printable(question)).unsafe_ask())


def existing_file(question: str) -> str | None:
    def check(name: str) -> bool | str:
        return not name.strip() or Path(name.strip()).expanduser().is_file() or "There is no such file."

    name = questionary.path(question, validate=check).unsafe_ask().strip()
    return str(Path(name).expanduser()) if name else None


def file_or_paste(question: str, at_the_end: ExitStack) -> str | None:
    """Ask for a file's name or for pasted text, and return a file's name.

    Pasted text is saved to a private file, because the recovery reads the evidence again. `at_the_end` removes it.
    """

    def is_paste(answer: str) -> bool:
        return "\n" in answer.strip() or "Error: " in answer

    def check(answer: str) -> bool | str:
        is_file = os.path.isfile(os.path.expanduser(answer.strip()))  # noqa: PTH111, PTH113 (Path raises on a long name)
        return answer.strip() in ("", "-") or is_file or is_paste(answer) or "There is no such file."

    answer = questionary.path(question, validate=check).unsafe_ask().strip()
    if answer == "-":
        answer = questionary.text("Paste it:", multiline=True).unsafe_ask().strip()
    elif not is_paste(answer):
        return str(Path(answer).expanduser()) if answer else None
    if not answer:
        return None
    with tempfile.NamedTemporaryFile(prefix="tfmend-paste-", suffix=".log", delete=False) as file:
        at_the_end.callback(_remove_paste, Path(file.name))
        file.write(answer.encode(errors="replace") + b"\n")
    return file.name


def tick(question: str, items: Sequence[tuple[_T, str, str, str]], unticked: Collection[_T] = ()) -> list[_T]:
    """Show a list of checkboxes, and return the values that the user leaves ticked.

    Each item is (value, name, remark, description). Every item starts ticked, unless its value is in `unticked`.
    """
    width = shutil.get_terminal_size().columns - 6
    choices = [
        questionary.Choice(
            _fit(printable(name), width - len(remark) - 2) + f"  {remark}",
            number,
            checked=value not in unticked,
            description=_fit(printable(description), width - 12),
        )
        for number, (value, name, remark, description) in enumerate(items)
    ]
    ticked = questionary.checkbox(question, choices, instruction="(Space: one, a: all, Enter: done)").unsafe_ask()
    return [items[number][0] for number in ticked]


def _remove_paste(path: Path) -> None:
    path.unlink(missing_ok=True)
    say("The pasted log was not saved. Another command needs it again, with --log FILE.", "dim")


def _fit(name: str, width: int) -> str:
    """The name, shortened to the width. The middle is cut, because addresses of instances differ at the end."""
    return name if len(name) <= width else f"{name[: width // 3]}...{name[-(width - width // 3 - 3) :]}"
