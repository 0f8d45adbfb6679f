"""The wizard's prompts. Ctrl-C in any of them raises KeyboardInterrupt."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import questionary

from tfmend.cli.output import show
from tfmend.report.lines import Line, prose
from tfmend.text import printable

_T = TypeVar("_T")


def say(text: str, style: str = "") -> None:
    show([Line(), prose(text, style=style)])


def confirm(question: str) -> bool:
    """The default is no, and a yes needs Enter too."""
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


def new_file(question: str, default: str) -> Path:
    def check(name: str) -> bool | str:
        path = Path(name).expanduser()
        return "That exists already." if path.exists() else path.parent.is_dir() or "There is no such folder."

    return Path(questionary.path(question, default=default, validate=check).unsafe_ask()).expanduser()


def tick(question: str, items: Sequence[tuple[_T, str, str, str]]) -> list[_T]:
    """Each item is (value, name, remark, description), and starts ticked."""
    width = shutil.get_terminal_size().columns - 6
    choices = [
        questionary.Choice(
            _fit(printable(name), width - len(remark) - 2) + f"  {remark}",
            number,
            checked=True,
            description=_fit(printable(description), width - 12),
        )
        for number, (_, name, remark, description) in enumerate(items)
    ]
    ticked = questionary.checkbox(
        question, choices, instruction="(space ticks, a for all or none, Enter ends)"
    ).unsafe_ask()
    return [items[number][0] for number in ticked]


def _fit(name: str, width: int) -> str:
    """Instances differ at the end of their addresses, so the middle goes."""
    return name if len(name) <= width else f"{name[: width // 3]}...{name[-(width - width // 3 - 3) :]}"
