"""What a step tells the runner of GitHub Actions."""

import os
from pathlib import Path


def is_on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def append_to(variable: str, text: str) -> None:
    if name := os.environ.get(variable):
        with Path(name).open("a", encoding="utf-8", newline="\n") as stream:
            stream.write(text)
