"""A recovery as a script that stops at the first error, or as an Atlantis comment."""

import re
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from typing import Protocol

from tfmend.recovery.choices import Shell
from tfmend.recovery.model import Recovery, Role, Step
from tfmend.recovery.steps import replace_flags
from tfmend.text import printable

STOPPED = 3
"""The script's exit code when a person must act before it can go on."""


def sh_command(argv: Sequence[str], width: int) -> str:
    """On one line if it fits, and otherwise with a line for each option."""
    if len(line := shlex.join(argv)) <= width:
        return line
    return shlex.quote(argv[0]) + "".join(
        (" \\\n  " if word[:1] == "-" else " ") + shlex.quote(word) for word in argv[1:]
    )


class _Dialect(Protocol):
    def preamble(self, folder: str, env: dict[str, str]) -> Iterator[str]: ...
    def command(self, step: Step) -> str: ...
    def stop(self, message: str) -> str: ...


class _Sh:
    def preamble(self, folder: str, env: dict[str, str]) -> Iterator[str]:
        yield "set -eu"
        yield f"cd -- {shlex.quote(folder)}"
        yield "export " + " ".join(f"{name}={shlex.quote(value)}" for name, value in env.items())

    def command(self, step: Step) -> str:
        line = sh_command(step.argv or (), 120)
        return f"(umask 077 && {line} > {shlex.quote(step.stdout_to)})" if step.stdout_to else line

    def stop(self, message: str) -> str:
        return f"printf '%s\\n' {shlex.quote(message)} >&2; exit {STOPPED}"


class _PowerShell:
    # Versions before 7.3 mangle quotes in a native command's arguments, so the script builds the command line itself.
    _RUN = (
        "function Invoke-Step([string]$Program, [string]$Arguments, [string]$OutFile) { "
        "$path = @(Get-Command $Program -CommandType Application)[0].Source; "
        "$start = [Diagnostics.ProcessStartInfo]::new($path, $Arguments); "
        "$start.UseShellExecute = $false; $start.WorkingDirectory = $PWD.ProviderPath; "
        "$start.RedirectStandardOutput = [bool]$OutFile; "
        "$process = [Diagnostics.Process]::Start($start); "
        "if ($OutFile) { $file = [IO.File]::Create((Join-Path $PWD.ProviderPath $OutFile)); "
        "$process.StandardOutput.BaseStream.CopyTo($file); $file.Close() }; "
        "$process.WaitForExit(); if ($process.ExitCode) { exit $process.ExitCode } }"
    )
    # Piped in, each line is its own statement, and an exception alone would not stop the next one.
    _OR_EXIT = "catch { [Console]::Error.WriteLine($_); exit 1 }"

    def preamble(self, folder: str, env: dict[str, str]) -> Iterator[str]:
        yield "$ErrorActionPreference = 'Stop'"
        yield self._RUN
        yield f"try {{ Set-Location -LiteralPath {self._string(folder)} }} {self._OR_EXIT}"
        yield from (f"$env:{name} = {self._string(value)}" for name, value in env.items())

    def command(self, step: Step) -> str:
        program, *arguments = step.argv or ("",)
        words = (program, " ".join(map(self._argument, arguments)), *filter(None, [step.stdout_to]))
        return f"try {{ Invoke-Step {' '.join(map(self._string, words))} }} {self._OR_EXIT}"

    def stop(self, message: str) -> str:
        return f"[Console]::Error.WriteLine({self._string(message)}); exit {STOPPED}"

    @staticmethod
    def _argument(word: str) -> str:
        """Quoted as a Windows program's runtime, and .NET anywhere, takes it apart."""
        escaped = re.sub(r'(\\++)(?="|\Z)', r"\1\1", word).replace('"', '\\"')
        return f'"{escaped}"' if not word or re.search(r'[\s"]|\\\Z', word) else word

    @staticmethod
    def _string(text: str) -> str:
        """ASCII only: PowerShell takes typographic quotes for quotes, and 5.1 reads scripts in a code page."""
        quoted = "'" + text.replace("'", "''") + "'"
        joined = re.sub(r"[^ -~]", lambda char: f"' + [char]::ConvertFromUtf32({ord(char[0])}) + '", quoted)
        return quoted if joined == quoted else f"({joined})"


def script(recovery: Recovery, shell: Shell, folder: str) -> str:
    """Empty when there is nothing to run or to decide."""
    steps = recovery.steps
    if not any(step.blocker or (step.argv and not step.needs_judgement) for step in steps):
        return ""
    dialect: _Dialect = _Sh() if shell is Shell.SH else _PowerShell()
    lines = ["#!/bin/sh"] if shell is Shell.SH else []
    # A prompt would read the rest of a piped script as its answer.
    lines += dialect.preamble(
        folder, {**recovery.place.env, "TF_INPUT": "0", **({"TF_IN_AUTOMATION": "1"} if recovery.applies else {})}
    )
    for warning in recovery.warnings:
        lines += _comment(f"Warning: {warning}")
    stopped = False
    for step, following in zip(steps, (*steps[1:], None), strict=True):
        if step.needs_apply and not recovery.applies:
            if step.role is Role.APPLY:
                lines += ["", "# This script does not apply. `tfmend commands --apply` prints the rest."]
            continue
        lines += ["", *_comment(f"{step.title}. {step.detail}")]
        waits = step.role is Role.SAVE_STATE and not recovery.applies
        if step.argv:
            shown_only = stopped or waits or step.needs_judgement
            lines += (
                [f"#   {printable(each)}" for each in dialect.command(step).split("\n")]
                if shown_only
                else [dialect.command(step)]
            )
        last_of_kind = following is None or (following.blocker, following.role) != (step.blocker, step.role)
        if (step.blocker or waits) and last_of_kind and not stopped:
            stopped = True
            flag = f"--handled {step.blocker}" if step.blocker else "--apply"
            todo = "Deal with that" if step.blocker else "That changes the state: run it yourself"
            again = "then run tfmend commands again with" if step.blocker else "or run tfmend commands again with"
            lines.append(dialect.stop(printable(f"Stopped at: {step.title}. {todo}, {again} {flag}.")))
    text = "\n".join(lines) + "\n"
    return text if shell is Shell.SH else text.encode("ascii", "backslashreplace").decode()


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(printable(text), 100, break_long_words=False, break_on_hyphens=False)]


def atlantis_comment(recovery: Recovery, folder: str, extra: Sequence[str]) -> str:
    workspace = ("-w", recovery.place.workspace) if recovery.place.workspace else ()
    return shlex.join(("atlantis", "plan", "-d", folder, *workspace, "--", *replace_flags(recovery.replace), *extra))
