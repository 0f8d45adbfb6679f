"""Draws the README's picture from the real wizard, on a recorded incident: python -m scripts.draw_wizard"""

import io
import re
import shutil
import tempfile
from itertools import groupby
from pathlib import Path

import pyte
from rich.console import Console
from rich.style import Style
from rich.text import Text

from tests.e2e.screen import CTRL_C, Screen
from tests.support import FIXTURES, ROOT, environment

ROWS, COLUMNS = 40, 80
QUESTION = "Replace aws_api_gateway_deployment.orders?"


def picture() -> str:
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(FIXTURES / "aws-throttled-deployment", Path(scratch, "infra"))
        terminal = Screen(folder, environment())
        terminal.child.setwinsize(ROWS, COLUMNS)
        terminal.screen.resize(ROWS, COLUMNS)
        terminal.answer(QUESTION, CTRL_C)
        text = styled(terminal.screen)
        terminal.end()
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print("$ tfmend", text, sep="\n", highlight=False)
    svg = console.export_svg(title="", unique_id="wizard")
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)  # a README's picture cannot fetch a font
    return "".join(f"{line.strip()}\n" for line in svg.splitlines() if line.strip())


def styled(screen: pyte.Screen) -> Text:
    text = Text()
    for number, line in enumerate(screen.display):
        cells = [screen.buffer[number][column] for column in range(len(line.rstrip()))]
        for (shade, bold), run in groupby(cells, lambda cell: (cell.fg, cell.bold)):
            text.append("".join(cell.data for cell in run), Style(color=colour(shade), bold=bold))
        text.append("\n")
    text.rstrip()
    return text


def colour(name: str) -> str:
    """From pyte's name to rich's."""
    if re.fullmatch(r"[0-9a-f]{6}", name):
        return f"#{name}"
    return name.replace("brown", "yellow").replace("bright", "bright_")


if __name__ == "__main__":
    (ROOT / "docs" / "wizard.svg").write_text(picture(), encoding="utf-8")
