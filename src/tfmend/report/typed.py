"""Commands as a person types them, in the shell of this machine. shells.py has the forms for scripts."""

import re
import shlex
from collections.abc import Sequence

from tfmend.recover.planning.choices import Shell
from tfmend.recover.planning.operations import RunContext
from tfmend.report.shells import sh_command, windows_argument
from tfmend.text import printable

# PowerShell splits `-replace=a.b` at the dot, and drops a bare `--`.
_PLAIN_IN_POWERSHELL = re.compile(r"--?[a-z][\w=-]*|[A-Za-z][\w./\\:-]*|\.[\w./\\-]*|\d+", re.ASCII)


def word(text: str) -> str:
    """One argument, quoted if the shell would otherwise change it."""
    if Shell.here() is Shell.SH:
        return shlex.quote(text)
    return text if _PLAIN_IN_POWERSHELL.fullmatch(text) else _powershell_string(text)


def command(argv: Sequence[str], width: int | None = None) -> str:
    """A command to copy. In sh, one that is wider than `width` gets a line for each option."""
    argv = list(map(printable, argv))
    if Shell.here() is Shell.SH:
        return sh_command(argv, width) if width else shlex.join(argv)
    program = argv[0] if word(argv[0]) == argv[0] else f"& {word(argv[0])}"
    # Before 7.3, PowerShell drops the quotes in an argument such as a["b"]. After --%, every version leaves the line
    # alone, except for %NAME% and |.
    if any('"' in argument for argument in argv) and not re.search(r"[%|]|&&", "".join(argv[1:])):
        return " ".join((program, "--%", *map(windows_argument, argv[1:])))
    return " ".join((program, *map(word, argv[1:])))


def in_its_place(line: str, place: RunContext, changes_folder: bool = False) -> str:
    """The command, preceded by what selects its workspace, and with `changes_folder` by a change to its folder."""
    workspace = printable(place.workspace or "") if place.workspace != "default" else ""
    folder = printable(str(place.folder)) if changes_folder and str(place.folder) != "." else ""
    if Shell.here() is Shell.SH:
        line = f"TF_WORKSPACE={word(workspace)} {line}" if workspace else line
        return f"cd {word(f'./{folder}' if folder.startswith('-') else folder)} && {line}" if folder else line
    line = f"$env:TF_WORKSPACE = {_powershell_string(workspace)}; {line}" if workspace else line
    return f"cd -LiteralPath {_powershell_string(folder)} -ErrorAction Stop; {line}" if folder else line


def _powershell_string(text: str) -> str:
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text) + "'"  # it takes typographic quotes for real ones
