"""Commands as sh and PowerShell spell them."""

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


class Dialect(Protocol):
    def preamble(self, folder: str, env: Mapping[str, str]) -> Iterator[str]: ...
    def define_if_owed(self, prefix: Sequence[str]) -> str: ...
    def command(self, argv: Sequence[str], if_owed: bool) -> str: ...
    def stop(self, message: str) -> str: ...
    def encoded(self, text: str) -> str: ...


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
        """The script as it is printed. A pair of quotes hides a runner's command, and leaves the word as it was."""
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
    # Piped in, each line is its own statement, and an exception alone would not stop the next one.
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
        return self._string(" ".join(map(self._argument, words)))

    def stop(self, message: str) -> str:
        return f"[Console]::Error.WriteLine({self._string(message)}); exit {MUST_ACT}"

    @staticmethod
    def _argument(word: str) -> str:
        """A word, quoted as a Windows program's runtime, and .NET anywhere, takes it apart."""
        escaped = re.sub(r'(\\++)(?="|\Z)', r"\1\1", word).replace('"', '\\"')
        return f'"{escaped}"' if not word or re.search(r'[\s"]|\\\Z', word) else word

    @staticmethod
    def _string(text: str) -> str:
        """An ASCII literal. PowerShell takes typographic quotes for quotes, and 5.1 reads scripts in a code page."""
        quoted = "'" + text.replace("'", "''") + "'"
        joined = re.sub(
            rf"[^ -~]|{CI_COMMAND.pattern}", lambda char: f"' + [char]::ConvertFromUtf32({ord(char[0])}) + '", quoted
        )
        return quoted if joined == quoted else f"({joined})"


DIALECTS: Mapping[Shell, Dialect] = {Shell.SH: _Sh(), Shell.POWERSHELL: _PowerShell()}
