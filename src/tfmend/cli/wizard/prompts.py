"""The wizard's prompts. Ctrl-C in any of them raises KeyboardInterrupt."""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping, Sequence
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
    return bool(questionary.confirm(question, default=False, auto_enter=False).unsafe_ask())


def select(question: str, answers: Mapping[str, _T]) -> _T:
    return answers[questionary.select(question, list(answers), instruction=" ").unsafe_ask()]


def text(question: str) -> str:
    return str(questionary.text(question).unsafe_ask())


def existing_file(question: str) -> str | None:
    def check(name: str) -> bool | str:
        return not name.strip() or Path(name.strip()).expanduser().is_file() or "There is no such file."

    name = questionary.path(question, validate=check).unsafe_ask().strip()
    return str(Path(name).expanduser()) if name else None


def file_or_paste(question: str) -> str | None:
    """Ask for a file's name or for pasted text, and return a file's name.

    Pasted text is saved to a temporary file, because the commands of the recovery read the evidence again.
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
        file.write(answer.encode(errors="replace") + b"\n")
    say(f"The paste is in {file.name}, which only you can read. Delete it when you are done.")
    return file.name


def new_file(question: str, default: str) -> Path:
    def check(name: str) -> bool | str:
        path = Path(name).expanduser()
        return "That exists already." if path.exists() else path.parent.is_dir() or "There is no such folder."

    return Path(questionary.path(question, default=default, validate=check).unsafe_ask()).expanduser()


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
    ticked = questionary.checkbox(
        question, choices, instruction="(space ticks, a for all or none, Enter ends)"
    ).unsafe_ask()
    return [items[number][0] for number in ticked]


def _fit(name: str, width: int) -> str:
    """The name, shortened to the width. The middle is cut, because addresses of instances differ at the end."""
    return name if len(name) <= width else f"{name[: width // 3]}...{name[-(width - width // 3 - 3) :]}"
