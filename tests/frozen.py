"""Whole outputs, frozen in tests/golden/ under the name of their test. `pytest --update-golden` writes them anew."""

import hashlib
import os
import re
from unittest.mock import patch

import yaml

from tests.support import ROOT, SCRIPTS, report
from tfmend.errors import TfmendError

MAX_LINES = 300


class Golden:
    def __init__(self, request, folder):
        name = re.sub(r"[^\w.=-]+", "_", request.node.name.removeprefix("test_")).strip("_")
        if "[" in request.node.name:  # two parameters may differ only in what was just taken out
            name = f"{name[:80]}.{_digest(request.node.name)[:6]}"
        self._path = ROOT / "tests/golden" / request.path.stem.removeprefix("test_") / f"{name}.txt"
        self._updates, self._folder, self._parts = request.config.getoption("--update-golden"), str(folder), {}

    def add(self, title, text):
        """An output that is the same as an earlier one only adds its title to that."""
        lines = text.replace(self._folder, "DIR").splitlines()
        rest = [f"... and the rest, with the digest {_digest(lines[MAX_LINES:])}"] if lines[MAX_LINES:] else []
        self._parts.setdefault("\n".join(each.rstrip() for each in (*lines[:MAX_LINES], *rest)), []).append(title)

    def add_report(self, title, folder, **evidence):
        try:
            with patch.dict(os.environ, PATH=SCRIPTS):  # which engines are installed must not show
                found = _without_blanks(report(folder, **evidence))
        except TfmendError as error:
            found = {"refused": f"{error}. {error.next_step}"}
        self.add(title, yaml.safe_dump(found, sort_keys=False, width=1000, default_flow_style=None))

    def check(self):
        text = "".join(f"=== {', '.join(titles)}\n{body}\n" for body, titles in self._parts.items())
        if text and self._updates:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_text(text, encoding="utf-8", newline="\n")
        elif text:
            frozen = self._path.read_text(encoding="utf-8") if self._path.exists() else ""
            assert text == frozen, f"{self._path.name} differs. If that is meant, run pytest --update-golden."


def _digest(value):
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _without_blanks(value):
    if isinstance(value, dict):
        return {key: _without_blanks(each) for key, each in value.items() if each not in (None, "", [], {})}
    return list(map(_without_blanks, value)) if isinstance(value, list) else value
