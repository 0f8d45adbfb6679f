"""What `--fix` has written, or would."""

import difflib
from collections.abc import Iterator

from tfmend.report.check.model import Edits
from tfmend.report.lines import Line, aside
from tfmend.text import printable, some_of


def unified_diff(edits: Edits) -> Iterator[str]:
    for path, old, new, _ in edits.files:
        before, after = (path.as_posix() if text else "/dev/null" for text in (old, new))
        yield from map(printable, difflib.unified_diff(old.splitlines(), new.splitlines(), before, after, lineterm=""))


def edit_lines(edits: Edits, is_written: bool) -> Iterator[Line]:
    wrote, removed = ("Wrote", "Removed") if is_written else ("--fix would write", "--fix would remove")
    yield from (aside(f"{wrote if each.new else removed} {each.path}.") for each in edits.files)
    yield from (aside(f"{block} gets no tripwire: {why}.", "yellow") for block, why in edits.left_out)
    if edits.allow_old_engines:
        yield aside(f"Tripwires need Terraform 1.5, so raise required_version in {some_of(edits.allow_old_engines)}.")
    if any(each.newly_covered for each in edits.files):
        yield aside("A tripwire cannot see a loss from before it was applied, so run `tfmend audit` once first.")
    if not edits.files:
        yield aside("No file of tripwires needs a change.")
