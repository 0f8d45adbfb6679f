"""Taking off whatever a CI system, a wrapper, a shell or a browser put around the engine's lines."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from tfmend.lazy import pattern
from tfmend.read.address import ADDRESS
from tfmend.read.log.diagnostic import unfold, with_layout
from tfmend.read.log.wrapped_lines import Bare, join_hard_wraps, join_stray_ids

BREAK = "\0"
"""Stands for a wrapper's own line, which ends the error above it."""
BLANK = "\0blank"
"""Stands for a blank line, in a log with actions. Nothing else shows where an action's output ends."""
TERRAGRUNT_SIGN = "\0terragrunt"

_TIME = r"\d\d:\d\d:\d\d"
_STAMP = rf"\d{{4}}-\d\d-\d\dT{_TIME}(?:\.\d{{1,9}})?(?:Z|[+-]\d\d:?\d\d)"
_LEVEL = "STDOUT|STDERR|INFO|WARN|ERROR|DEBUG|TRACE"
_GITLAB = pattern(r"\.\d{6}Z ([0-9a-f]{2}[OE])([ +])")
_ENVELOPE = pattern(r'\{"(?:time|level|msg|prefix)":|time=\S{1,40} level=')
_KEY_VALUE = pattern(r"time=\S++ level=\w++(?: prefix=(\S++))?(?: tf-path=\S++)? msg=(.*)")
# Jenkins notes go first, or their base64 would fuse with the text.
_DECORATION = pattern(
    r"[\x1b←]\[8mha:[A-Za-z0-9+/=]*+|[\x1b←]\[[0-9;?]{0,40}[A-Za-z]|\x1b_bk;[^\x07\n]{0,99}\x07|[\x00\x02\x03\ufeff]"
)
_DECORATION_SIGNS = "\x1b←\x00\x02\x03\ufeff"
_BARE_COLOUR = pattern(r"(?:\^\[|\ufffd)?\[[0-9;]{1,12}m(?![0-9]+s)")  # a paste that lost or spelt out the escape
_CODE_PAGES = ("cp437", "cp850", "cp1252", "cp866")

_PREFIX = pattern(
    rf"""(?:
      [^\t]{{0,200}}+\t[^\t]{{1,200}}+\t(?={_STAMP})               # gh run view --log
    | {_STAMP}(?:\ [0-9a-f]{{2}}[OE](?=\s|$))?                     # GitHub, Azure DevOps, GitLab
    | [\d:.T-]{{1,27}}+Z\]?(?=\s)                                  # a timestamp whose start was not copied
    | \[{_STAMP}\]                                                 # Jenkins
    | \[{_TIME}(?:\.\d{{1,9}})?\](?:[A-Za-z\ ]?:)?(?=\s|$)             # a time, perhaps with a letter for the level
    | (?P<terragrunt>{_TIME}\.\d{{3}}\ (?:{_LEVEL})\b)
    | {_TIME}(?:\.\d{{1,9}})?(?=\s|$)                              # Jenkins in a browser
    | (?:tfmend-)?(?:terraform|tofu|terragrunt)(?:\.exe)?\ ?:(?=\s|$)  # Terragrunt's label, PowerShell's error record
    | \#\#\[(?:error|warning|group|section|command)\]
    | section_(?:start|end):\d++:[\w.-]++(?:\[[\w=,]*+\])?         # GitLab
    | [\w-]{{1,60}}+\ ++\|(?=\s|$)                                 # CodeBuild's console, docker compose
    | \#\d{{1,4}}\ \d{{1,6}}\.\d{{1,3}}(?=\s|$)                      # BuildKit
    | [A-Z][a-z]{{2}}\ [\ \d]\d\ {_TIME}(?:\ \S{{1,99}}\ [\w.-]{{1,99}}\[\d+\]:)?  # journalctl, ts
    | >(?=[\s>]|$)                                                 # quoted in a comment
    | `(?=[│╷]|\*\ |Error:\ |[\w-]++\.\S++:\ ) | ```(?=[^\s`]++\ \S)  # quoted as code
    | m(?=module\.) | \[?[0-9;]{{0,12}}m(?=[│╷])                    # the tail of a broken colour code
    | \[(?!(?:{_LEVEL}|Pipeline|Container|[0-9A-Z]{{26}})\])(?P<unit>[\w./\\][^\]\t"]{{0,300}}+)\](?=\s|$)
    )\s*+""",
    re.VERBOSE,
)
_REPEAT = pattern(r"::(?:debug::|set-output )")  # the setup-terraform wrapper prints everything again
_NOISE = pattern(
    r"\[(?:TRACE|DEBUG|INFO|WARN|ERROR)\] |##\[debug\]|At (?:line:\d|\S+:\d+ char:)|--$|```|</?details>"
    r"|\+ (?:~+$|CategoryInfo|FullyQualifiedErrorId|.*2>&1)"
    r"|Continued (?:in next|\w+ output from)|\*\*Warning\*\*: Output len"
)
_WRAPPERS_OWN = pattern(
    r"(?:Error: )?(?:(?:Terraform|OpenTofu|Bash|PowerShell) (?:exited with code|command '\w+' failed)"
    r"|Process completed with exit|The operation was canceled|The process '[^']*+' failed with exit)"
    r"|\[(?:Pipeline|Container|command|[0-9A-Z]{26})\]|##\[|ERROR: (?:Job failed|script returned)|Operation failed: "
    r"|exit status \d+(?:$|: running)|running ['\"]|\* Failed to execute|(?:\d+ )?errors? occurred|TIP \(|❯❯"
    r"|Finish(?:ed|ing): "
    r"|(?:INFO|WARN|ERRO)\[\d+\]|\*\*(?:Apply|Plan) |Cleaning up project|Uploading artifacts|Post job cleanup|---$"
    r"|Aborted by |Sending interrupt signal|script returned exit|Encountered an error eligible"
    r"|Releasing state lock|\$ \w"
)
_ATLANTIS_PROJECT = pattern(r"(?:### \d+\.|Ran \w+ for) (?:project: `([^`]*+)` )?dir: `([^`]*+)` workspace: `([^`]*+)`")


def unwrap(text: str) -> list[tuple[str, str]]:
    """(unit, line) for every line that is not blank. The unit is a Terragrunt unit or an Atlantis project."""
    # An envelope can hide a split line and a split can break an envelope, so they come off in turn.
    for _ in range(4):
        before = text
        if '{"log":' in text:
            text = "".join(map(_open_docker_record, text.split("\n"))).removesuffix("\n")
        if 'msg":' in text or " msg=" in text:
            text = "\n".join(inner for line in text.split("\n") for inner in _open_envelope(line.removesuffix("\r")))
        if _GITLAB.search(text):
            text = "\n".join(_join_continuations(text.split("\n")))
        if text == before:
            break
    text = _repair_code_page(text)
    if any(sign in text for sign in _DECORATION_SIGNS):  # many times faster than the pattern
        text = _DECORATION.sub("", text)
    has_actions = "(triggered by " in text
    if "[0m" in text:
        text = _BARE_COLOUR.sub("", text)
    lines = join_hard_wraps(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), _bare)
    lines = without_repeated_prefix(join_stray_ids(lines) if "\n[id=" in text else lines, _bare)
    return [each for each in _peel(lines) if has_actions or each[1] != BLANK]


def _open_docker_record(line: str) -> str:
    """The text of a Docker log's record. It has its own newline, unless the line goes on in the next."""
    if line.startswith('{"log":'):
        with suppress(ValueError, RecursionError):
            if isinstance(text := json.loads(line)["log"], str):
                return text
    return line + "\n"


def _open_envelope(line: str) -> list[str]:
    """Terragrunt's JSON and key-value forms, rewritten as its text form."""
    found = _ENVELOPE.search(line, 0, 600)
    if not found:
        return [line]
    unit, message = "", None
    if pairs := _KEY_VALUE.match(line, found.start()):
        message, _, late_unit = pairs[2].partition(" prefix=[")
        unit = pairs[1] or late_unit.strip("] ")
    else:
        with suppress(ValueError, RecursionError):
            record = json.loads(line[found.start() :])
            unit, message = record.get("prefix") or record.get("working-dir"), record.get("msg")
    if not isinstance(message, str):
        return [line]
    prefix = f"{line[: found.start()]}00:00:00.000 STDOUT " + (f"[{str(unit).strip('[]')}] " if unit else "")
    return [prefix + inner for inner in message.removesuffix("\n").split("\n")]


def _join_continuations(lines: list[str]) -> list[str]:
    """The lines, with those that GitLab split made whole. It marks each later part with a plus."""
    joined: list[list[str]] = []
    latest: dict[str, list[str]] = {}
    for line in lines:
        line = line.removesuffix("\r")
        stamp = _GITLAB.search(line, 0, 600)
        if stamp and stamp[2] == "+" and stamp[1] in latest:
            latest[stamp[1]].append(line[stamp.end() :])
            continue
        joined.append([line])
        if stamp:
            latest[stamp[1]] = joined[-1]
    return ["".join(parts) for parts in joined]


def _bare(line: str) -> str:
    line, position = line.strip(), 0
    while prefix := _PREFIX.match(line, position):
        position = prefix.end()
    return line[position:]


def _repair_code_page(text: str) -> str:
    """The text as it was before PowerShell decoded it with the console's code page. The garbled frame tells which."""
    for page in _CODE_PAGES:
        signs = [sign.encode().decode(page) for sign in "│─"]
        if any(sign[0] in text and sign in text for sign in signs):  # one character is much quicker to miss
            return text.encode(page, "replace").decode("utf-8", "replace")
    return text


def _peel(lines: list[str]) -> Iterator[tuple[str, str]]:
    project = ""
    signed = False
    after_text: dict[str, bool] = {}
    for whole in lines:
        whole, unit = whole.replace("\xa0", " ").rstrip(), project
        position = len(whole) - len(whole.lstrip())
        while prefix := _PREFIX.match(whole, position):
            position, unit = prefix.end(), prefix["unit"] or unit
            if prefix["terragrunt"] and not signed:
                signed = True
                yield "", TERRAGRUNT_SIGN
        line = whole[position:]
        if "::" in line:
            line = _REPEAT.split(line, 1)[0].rstrip()
        if not line:
            after_text[unit] = False
            yield unit, BLANK
        elif header := _ATLANTIS_PROJECT.match(line):
            project = _project_name(header)
        elif not _NOISE.match(line):
            line, *folded = [BREAK] if _WRAPPERS_OWN.match(line) else unfold(line)
            if line.startswith(("Error: ", "│ Error: ")):
                line = with_layout(line, whole[:position], after_text.get(unit, True))
            after_text[unit] = True
            yield unit, line
            for part in folded:
                yield unit, part


def _project_name(header: re.Match[str]) -> str:
    return header[1] or header[2] + ("" if header[3] == "default" else f":{header[3]}")


# MERGED: Finding a prefix that no rule knows, by its standing before the engine's marks and on most other lines.

MAX_PREFIX = 200
_ENOUGH_MARKS = 200

_MARK = pattern(
    rf"""(?<![^\s\]:|>])(?:[│╷╵] | (?:Error|Warning):\  | with\ {ADDRESS}, | on\ \S{{1,200}}+\ line\ [0-9]
    | (?P<progress>{ADDRESS}(?:\ \([\w -]{{1,40}}+\))?:\ (?:Still|Creati|Modif|Destr|Refreshing|Provisioning))
    | \#\ {ADDRESS}\ (?:will|must|is)\  | Plan:\ [0-9] | Apply\ complete! | \{{"@level")""",
    re.VERBOSE,
)
_PROVISIONER = pattern(rf"{ADDRESS} \([\w-]{{1,40}}+\):")
_LOG_LEVEL = r"(?i:\b(?:trace|debug|info|warn|warning|error|stdout|stderr)\b)"
# Times, levels and line numbers change from line to line. A number in a name tells two roots apart, so it stays.
_VARYING = pattern(rf"([0-9]++(?>[-:./,][0-9]++)++|(?<![\w-])[0-9]++|\s++|{_LOG_LEVEL})")


def without_repeated_prefix(lines: list[str], bare: Bare) -> list[str]:
    """The lines without the prefix that they repeat. Those that `bare` knows stay, since they can name a unit."""
    shapes = Counter(map(_shape, _before_marks(lines, bare)))
    if not shapes:
        return lines
    prefix = re.compile(shapes.most_common(1)[0][0])
    found = [prefix.match(line, len(line.rstrip()) - len(bare(line))) for line in lines]
    marked = [number for number, match in enumerate(found) if match]
    if len(marked) < 2 or len(marked) < 0.6 * sum(bool(line.strip()) for line in lines[marked[0] : marked[-1] + 1]):
        return lines
    return [line[: at.start()] + line[at.end() :] if at else line for line, at in zip(lines, found, strict=True)]


def _before_marks(lines: list[str], bare: Bare) -> list[str]:
    """The text before each of the engine's marks. Nothing if its lines also stand bare: the others then quote it."""
    before: list[str] = []
    unprefixed = 0
    for number, (text, mark) in enumerate(_marks(lines, bare)):
        if mark.start() and not _PROVISIONER.match(text):
            before.append(text[: mark.start()].rstrip())
        elif number:  # a copy often starts inside its first line
            unprefixed += 3 if mark["progress"] else 1
        if unprefixed >= 3 or len(before) >= _ENOUGH_MARKS:
            break
    return before if unprefixed < min(3, len(before)) else []


def _marks(lines: list[str], bare: Bare) -> Iterator[tuple[str, re.Match[str]]]:
    for line in lines:
        text = bare(line[:1000])
        if (mark := _MARK.search(text)) and mark.start() <= MAX_PREFIX:
            yield text, mark


def _shape(prefix: str) -> str:
    parts = _VARYING.split(prefix)
    return "".join(_any_like(part) if number % 2 else re.escape(part) for number, part in enumerate(parts))


def _any_like(part: str) -> str:
    return r"\s*+" if part.isspace() else _LOG_LEVEL if part.isalpha() else r"[0-9]++(?>[-:./,][0-9]++)*+"
