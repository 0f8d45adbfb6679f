"""What a step tells the runner of GitHub Actions."""

import os
from collections.abc import Iterable
from pathlib import Path


def on_github(marks: Iterable[str]) -> list[str]:
    return list(marks) if os.environ.get("GITHUB_ACTIONS") == "true" else []


def append_to(variable: str, text: str) -> None:
    if name := os.environ.get(variable):
        with Path(name).open("a", encoding="utf-8", newline="\n") as stream:
            stream.write(text)
