"""How a recovery script is written for sh and for PowerShell."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from tfmend.errors import MUST_ACT, NOTHING_TO_DO
from tfmend.recover.planning.choices import Shell
from tfmend.text import CI_COMMAND


def sh_command(argv: Sequence[str], width: int) -> str:
    """A command for sh: on one line if it fits, and otherwise with a line for each option."""
    if len(line := shlex.join(argv)) <= width:
        return line
    return shlex.quote(argv[0]) + "".join(
        (" \\\n  " if word[:1] == "-" else " ") + shlex.quote(word) for word in argv[1:]
    )


def windows_argument(word: str) -> str:
    """One argument, quoted for the rules by which Windows programs, and .NET anywhere, split a command line."""
    escaped = re.sub(r'(\\++)(?="|\Z)', r"\1\1", word).replace('"', '\\"')
    return f'"{escaped}"' if not word or re.search(r'[\s"]|\\\Z', word) else word


class Dialect(Protocol):
    """The parts of a script that differ from one shell to another."""

    def preamble(self, folder: str, env: Mapping[str, str]) -> Iterator[str]:
        """The opening lines, which make errors fatal, change to the folder and set the environment."""

    def define_if_owed(self, prefix: Sequence[str]) -> str:
        """The shell function `if_owed`, which runs a command after `prefix` and ends the script if no work is left."""

    def command(self, argv: Sequence[str], if_owed: bool) -> str:
        """One command, run directly or through the function `if_owed`."""

    def stop(self, message: str) -> str:
        """A line that prints the message and exits with the code that says that a person must act."""

    def encoded(self, text: str) -> str:
        """The finished script, with any last escapes that it needs to be printed safely."""


class _Sh:
    def preamble(self, folder: str, env: Mapping[str, str]) -> Iterator[str]:
        yield "#!/bin/sh"
        yield "set -eu"
        yield f"cd -- {shlex.quote(folder)}"
        yield "export " + " ".join(f"{name}={shlex.quote(value)}" for name, value in env.items())

    def define_if_owed(self, prefix: Sequence[str]) -> str:
        return f'if_owed() {{\n  {shlex.join(prefix)} "$@" || exit $(($? == {NOTHING_TO_DO} ? 0 : $?))\n}}'

    def command(self, argv: Sequence[str], if_owed: bool) -> str:
        return ("if_owed " if if_owed else "") + sh_command(argv, 110)

    def stop(self, message: str) -> str:
        return f"printf '%s\\n' {shlex.quote(message)} >&2; exit {MUST_ACT}"

    def encoded(self, text: str) -> str:
        """Break up text such as `::error`, which a CI runner would obey. The shell drops the added empty quotes."""
        return CI_COMMAND.sub(r"\g<0>''", text)


class _PowerShell:
    # Versions before 7.3 mangle quotes in a native command's arguments, so the script builds the command line itself.
    _RUN = (
        "function Invoke-Step([string]$Program, [string]$Arguments, [int]$Done) { "
        "$path = @(Get-Command $Program -CommandType Application)[0].Source; "
        "$start = [Diagnostics.ProcessStartInfo]::new($path, $Arguments); "
        "$start.UseShellExecute = $false; $start.WorkingDirectory = $PWD.ProviderPath; "
        "$process = [Diagnostics.Process]::Start($start); $process.WaitForExit(); "
        "if ($process.ExitCode) { exit $(if ($process.ExitCode -eq $Done) { 0 } else { $process.ExitCode }) } }"
    )
    # When a script is piped in, each line runs by itself, so an exception alone would not stop the next line.
    _OR_EXIT = "catch { [Console]::Error.WriteLine($_); exit 1 }"

    def preamble(self, folder: str, env: Mapping[str, str]) -> Iterator[str]:
        yield "$ErrorActionPreference = 'Stop'"
        yield self._RUN
        yield f"try {{ Set-Location -LiteralPath {self._string(folder)} }} {self._OR_EXIT}"
        yield from (f"$env:{name} = {self._string(value)}" for name, value in env.items())

    def define_if_owed(self, prefix: Sequence[str]) -> str:
        program, arguments = self._string(prefix[0]), self._arguments(prefix[1:])
        call = f"Invoke-Step {program} ({arguments} + ' ' + $Command) {NOTHING_TO_DO}"
        return f"function if_owed([string]$Command) {{ {call} }}"

    def command(self, argv: Sequence[str], if_owed: bool) -> str:
        if if_owed:
            return f"try {{ if_owed {self._arguments(argv)} }} {self._OR_EXIT}"
        return f"try {{ Invoke-Step {self._string(argv[0])} {self._arguments(argv[1:])} }} {self._OR_EXIT}"

    def encoded(self, text: str) -> str:
        return text.encode("ascii", "backslashreplace").decode()

    def _arguments(self, words: Sequence[str]) -> str:
        return self._string(" ".join(map(windows_argument, words)))

    def stop(self, message: str) -> str:
        return f"[Console]::Error.WriteLine({self._string(message)}); exit {MUST_ACT}"

    @staticmethod
    def _string(text: str) -> str:
        """A string expression in pure ASCII.

        PowerShell treats typographic quotes as real quotes, and version 5.1 does not read a script as UTF-8.
        """
        quoted = "'" + text.replace("'", "''") + "'"
        joined = re.sub(
            rf"[^ -~]|{CI_COMMAND.pattern}", lambda char: f"' + [char]::ConvertFromUtf32({ord(char[0])}) + '", quoted
        )
        return quoted if joined == quoted else f"({joined})"


DIALECTS: Mapping[Shell, Dialect] = {Shell.SH: _Sh(), Shell.POWERSHELL: _PowerShell()}
