"""Taking off whatever a CI system, a wrapper, a shell or a browser put around the engine's lines.

    2024-05-01T10:00:00.000Z 10:00:00.123 STDOUT [network] terraform: aws_vpc.main: Creating...

becomes the unit "network" and the line `aws_vpc.main: Creating...`. Known prefixes are listed in `_PREFIX`. An unknown
prefix is learned from the log itself, by `_without_unknown_prefix`.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from tfmend.lazy import pattern
from tfmend.read.address import ADDRESS
from tfmend.read.log.diagnostic import unfold, with_spacing
from tfmend.read.log.wrapped_lines import StripPrefixes, join_hard_wraps, join_stray_ids

BREAK = "\0"
"""Replaces a wrapper's own line, such as "Process completed with exit code 1". It ends the error above it."""
BLANK = "\0blank"
"""Replaces a blank line in a log that has actions, since nothing else shows where an action's output ends."""
TERRAGRUNT_SIGN = "\0terragrunt"
"""An extra line that `unwrap` adds once if the log has Terragrunt's prefix."""

_TIME = r"\d\d:\d\d:\d\d"
_STAMP = rf"\d{{4}}-\d\d-\d\dT{_TIME}(?:\.\d{{1,9}})?(?:Z|[+-]\d\d:?\d\d)"
_LEVEL = "STDOUT|STDERR|INFO|WARN|ERROR|DEBUG|TRACE"
_GITLAB = pattern(r"\.\d{6}Z ([0-9a-f]{2}[OE])([ +])")
_ENVELOPE = pattern(r'\{"(?:time|level|msg|prefix)":|time=\S{1,40} level=')
_KEY_VALUE = pattern(r"time=\S++ level=\w++(?: prefix=(\S++))?(?: tf-path=\S++)? msg=(.*)")
# Colour codes and other invisible marks. Jenkins's console notes must match first: they begin like a colour code, and
# their base64 would otherwise be left in the text.
_DECORATION = pattern(
    r"[\x1b←]\[8mha:[A-Za-z0-9+/=]*+|[\x1b←]\[[0-9;?]{0,40}[A-Za-z]|\x1b_bk;[^\x07\n]{0,99}\x07|[\x00\x02\x03\ufeff]"
)
_DECORATION_CHARACTERS = "\x1b←\x00\x02\x03\ufeff"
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
# Lines that are dropped without ending an error: debug output, PowerShell's error record, and Markdown.
_NOISE = pattern(
    r"\[(?:TRACE|DEBUG|INFO|WARN|ERROR)\] |##\[debug\]|At (?:line:\d|\S+:\d+ char:)|--$|```|</?details>"
    r"|\+ (?:~+$|CategoryInfo|FullyQualifiedErrorId|.*2>&1)"
    r"|Continued (?:in next|\w+ output from)|\*\*Warning\*\*: Output len"
)
# Lines that a CI system or a wrapper prints. Each becomes BREAK.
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

# For learning an unknown prefix, which is whatever stands before the engine's typical phrases.
MAX_PREFIX = 200
_ENOUGH_PHRASES = 200
_ENGINE_PHRASE = pattern(
    rf"""(?<![^\s\]:|>])(?:[│╷╵] | (?:Error|Warning):\  | with\ {ADDRESS}, | on\ \S{{1,200}}+\ line\ [0-9]
    | (?P<progress>{ADDRESS}(?:\ \([\w -]{{1,40}}+\))?:\ (?:Still|Creati|Modif|Destr|Refreshing|Provisioning))
    | \#\ {ADDRESS}\ (?:will|must|is)\  | Plan:\ [0-9] | Apply\ complete! | \{{"@level")""",
    re.VERBOSE,
)
_PROVISIONER = pattern(rf"{ADDRESS} \([\w-]{{1,40}}+\):")
_LOG_LEVEL = r"(?i:\b(?:trace|debug|info|warn|warning|error|stdout|stderr)\b)"
# The parts of a prefix that change from line to line: times, log levels and line numbers. A number inside a name is not
# among them, since it may tell two root modules apart.
_VARYING = pattern(rf"([0-9]++(?>[-:./,][0-9]++)++|(?<![\w-])[0-9]++|\s++|{_LOG_LEVEL})")


def unwrap(text: str) -> list[tuple[str, str]]:
    """The log's lines without their wrapping, each as (unit, line).

    The unit is a Terragrunt unit or an Atlantis project, and is empty for most logs. Blank lines are dropped, except in
    a log that has actions. A line can also be BREAK, BLANK or TERRAGRUNT_SIGN.
    """
    # A JSON record can hold a line that GitLab split, and GitLab can split a JSON record. So the layers are taken off
    # repeatedly, until nothing changes.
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
    if any(sign in text for sign in _DECORATION_CHARACTERS):  # many times faster than the pattern
        text = _DECORATION.sub("", text)
    has_actions = "(triggered by " in text
    if "[0m" in text:
        text = _BARE_COLOUR.sub("", text)
    lines = join_hard_wraps(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), _strip_prefixes)
    lines = _without_unknown_prefix(join_stray_ids(lines) if "\n[id=" in text else lines, _strip_prefixes)
    return [(unit, line) for unit, line in _units_and_lines(lines) if has_actions or line != BLANK]


def _open_docker_record(line: str) -> str:
    """The text in one record of Docker's JSON log. It ends in a newline unless the next record continues it."""
    if line.startswith('{"log":'):
        with suppress(ValueError, RecursionError):
            if isinstance(text := json.loads(line)["log"], str):
                return text
    return line + "\n"


def _open_envelope(line: str) -> list[str]:
    """A line of Terragrunt's JSON or key-value log, rewritten in Terragrunt's text format. Any other line is kept."""
    envelope = _ENVELOPE.search(line, 0, 600)
    if not envelope:
        return [line]
    unit, message = "", None
    if pairs := _KEY_VALUE.match(line, envelope.start()):
        message, _, late_unit = pairs[2].partition(" prefix=[")
        unit = pairs[1] or late_unit.strip("] ")
    else:
        with suppress(ValueError, RecursionError):
            record = json.loads(line[envelope.start() :])
            unit, message = record.get("prefix") or record.get("working-dir"), record.get("msg")
    if not isinstance(message, str):
        return [line]
    prefix = f"{line[: envelope.start()]}00:00:00.000 STDOUT " + (f"[{str(unit).strip('[]')}] " if unit else "")
    return [prefix + inner for inner in message.removesuffix("\n").split("\n")]


def _join_continuations(lines: list[str]) -> list[str]:
    """The lines, with the long lines that GitLab split joined again. GitLab marks each later part with a plus."""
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


def _strip_prefixes(line: str) -> str:
    line, position = line.strip(), 0
    while prefix := _PREFIX.match(line, position):
        position = prefix.end()
    return line[position:]


def _repair_code_page(text: str) -> str:
    """The text as it was before PowerShell decoded its UTF-8 with the console's code page.

    The way in which the engine's box-drawing characters were garbled tells which code page that was.
    """
    for page in _CODE_PAGES:
        signs = [sign.encode().decode(page) for sign in "│─"]
        # Searching for a single character first is much quicker when there is no match.
        if any(sign[0] in text and sign in text for sign in signs):
            return text.encode(page, "replace").decode("utf-8", "replace")
    return text


def _units_and_lines(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Take the known prefixes off each line, note the unit that they name, and drop or replace wrappers' lines."""
    project = ""
    saw_terragrunt = False
    after_text: dict[str, bool] = {}
    for whole in lines:
        whole, unit = whole.replace("\xa0", " ").rstrip(), project
        position = len(whole) - len(whole.lstrip())
        while prefix := _PREFIX.match(whole, position):
            position, unit = prefix.end(), prefix["unit"] or unit
            if prefix["terragrunt"] and not saw_terragrunt:
                saw_terragrunt = True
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
                line = with_spacing(line, whole[:position], after_text.get(unit, True))
            after_text[unit] = True
            yield unit, line
            for part in folded:
                yield unit, part


def _project_name(header: re.Match[str]) -> str:
    return header[1] or header[2] + ("" if header[3] == "default" else f":{header[3]}")


def _without_unknown_prefix(lines: list[str], strip_prefixes: StripPrefixes) -> list[str]:
    """The lines without a prefix that `_PREFIX` does not know, if most of them have one.

    The prefix is the commonest text before the engine's phrases. Known prefixes stay, since they can name a unit.
    """
    candidates = Counter(map(_prefix_pattern, _text_before_phrases(lines, strip_prefixes)))
    if not candidates:
        return lines
    prefix = re.compile(candidates.most_common(1)[0][0])
    matches = [prefix.match(line, len(line.rstrip()) - len(strip_prefixes(line))) for line in lines]
    prefixed = [number for number, match in enumerate(matches) if match]
    if len(prefixed) < 2 or len(prefixed) < 0.6 * sum(
        bool(line.strip()) for line in lines[prefixed[0] : prefixed[-1] + 1]
    ):
        return lines
    return [
        line[: match.start()] + line[match.end() :] if match else line
        for line, match in zip(lines, matches, strict=True)
    ]


def _text_before_phrases(lines: list[str], strip_prefixes: StripPrefixes) -> list[str]:
    """The text that stands before the engine's phrases, once for each line that has such text.

    Empty if the phrases also begin lines often enough. The lines with a prefix are then only quoting the engine.
    """
    before: list[str] = []
    unprefixed = 0
    for number, (text, phrase) in enumerate(_engine_phrases(lines, strip_prefixes)):
        if phrase.start() and not _PROVISIONER.match(text):
            before.append(text[: phrase.start()].rstrip())
        elif number:  # a copy often starts inside its first line
            unprefixed += 3 if phrase["progress"] else 1
        if unprefixed >= 3 or len(before) >= _ENOUGH_PHRASES:
            break
    return before if unprefixed < min(3, len(before)) else []


def _engine_phrases(lines: list[str], strip_prefixes: StripPrefixes) -> Iterator[tuple[str, re.Match[str]]]:
    for line in lines:
        text = strip_prefixes(line[:1000])
        if (phrase := _ENGINE_PHRASE.search(text)) and phrase.start() <= MAX_PREFIX:
            yield text, phrase


def _prefix_pattern(prefix: str) -> str:
    """A regular expression that matches this prefix with any time, log level or line number in it."""
    parts = _VARYING.split(prefix)
    return "".join(_pattern_for_varying(part) if number % 2 else re.escape(part) for number, part in enumerate(parts))


def _pattern_for_varying(part: str) -> str:
    return r"\s*+" if part.isspace() else _LOG_LEVEL if part.isalpha() else r"[0-9]++(?>[-:./,][0-9]++)*+"
