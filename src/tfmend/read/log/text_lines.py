"""Reading the output that the engines print for people, line by line, after unwrap.py has cleaned it."""

import re
from functools import lru_cache

from tfmend.lazy import pattern
from tfmend.read.actions import Call, Outcome
from tfmend.read.address import ADDRESS, Address, parse_action, parse_address
from tfmend.read.engines import TERRAFORM, TOFU, EngineVersion
from tfmend.read.log.action_output import CALL, CALL_PHRASE, without_action_output
from tfmend.read.log.builder import SUPPRESSED, RunBuilder
from tfmend.read.log.diagnostic import HEADING, Heading, PrintedDiagnostic, without_spacing
from tfmend.read.log.json_lines import read_message
from tfmend.read.log.missing_lines import Counts
from tfmend.read.log.partial_errors import OLD_HEADING
from tfmend.read.log.run import ENGINE_CRASH, Diagnostic, Run, Verb
from tfmend.read.log.unwrap import BREAK, TERRAGRUNT_SIGN
from tfmend.read.plan.plan import Action
from tfmend.read.plan.printed import HEADER, PrintedActions, PrintedChange
from tfmend.read.values import legible_id

_PHRASE = (
    r"(Creating|Modifying|Destroying|Refreshing state|Still (?:creating|modifying|destroying)"
    r"|Provisioning with '[\w-]+')"
    r"\.\.\.|(Creation|Modifications|Destruction) complete after ([0-9hms.]+)"
)
_PROGRESS = pattern(rf"({ADDRESS})(?: \((deposed object \w+|[\w-]+)\))?:(?: (?:{_PHRASE})?|$)(.*)")
PROGRESS_PHRASE = pattern(rf"(?:^|: )(?:{_PHRASE})")
"""Finds the words of a progress line even where its address is masked, wrapped or behind an unknown prefix."""
_VERBS = {
    **dict.fromkeys(("Creating", "Still creating", "Creation"), Verb.CREATE),
    **dict.fromkeys(("Modifying", "Still modifying", "Modifications"), Verb.UPDATE),
    **dict.fromkeys(("Destroying", "Still destroying", "Destruction"), Verb.DELETE),
}
_OUTCOMES = {"started": Outcome.BEGAN, "failed": Outcome.FAILED, "complete": Outcome.COMPLETE}
_ELAPSED = pattern(r"([0-9hms]{1,20}) elapsed\]")
_COUNT = pattern(r"\b([0-9]{1,9}) (?:to )?(add|change|destroy|invoke)")
# A first line that looks like the end of a progress line or of a -json message: the log's start was cut off.
_CUT_START = pattern(r'(?:[^\[]*+|(?>.*?\[id=).*+)(?<=\])$|(?:.*after )?[0-9hms]{1,20}s$|.*"type":"\w{1,40}"\}$')
# The engine's other lines that matter. The name of the group that matches says which line it is.
_MILESTONE = pattern(
    r"""(?:Apply|Destroy)\ complete!\ Resources:\ (?P<complete>.*)
    | Plan:\ (?P<planned>\d{1,9}\ to\ (?:import|add).*)
    | (?P<unchanged>No\ changes\.|This\ is\ a\ refresh-only\ plan)
    | (?P<interrupt>Interrupt\ received\.|Two\ interrupts\ received)
    | (?P<unapplied>Saved\ the\ plan\ to:|Note:\ You\ didn't\ use\ the\ -out|Apply\ cancelled\.)
    | (?P<engine>Terraform|OpenTofu)\ (?:v(?P<version>\d[\w.-]*)$|used\ the\ selected|will\ perform|has\ been\ succ)
    | (?P<setup>Initializing\ (?:the\ backend|plugins\ and)|Acquiring\ state\ lock)
    | (?P<hole>\[?(?:\.\.\.|…)\]?$|Job's\ log\ exceeded\ limit|.{0,40}Output\ truncated)
    | !+\ (?P<crash>TERRAFORM|OPENTOFU)\ CRASH
    | \{\s*"@(?P<json>level|message|module|timestamp)"
    | Stack\ trace\ from\ the\ (?P<trace>\S+)\ plugin""",
    re.VERBOSE,
)


def read_lines(source: str, lines: list[str]) -> list[Run]:
    """The runs in the unwrapped lines of one unit. Lines of -json output may be among them."""
    reader = _LineReader(source)
    for line in without_action_output(lines):
        try:
            reader.feed(line)
        except (ValueError, RecursionError):
            reader.builder.run.damaged()
            reader.builder.run.unrecognised.append(line)
    reader.finish()
    return list(reader.builder.runs())


class _LineReader:
    """Hands each line to the error, planned change or heredoc that is open, or else tries to recognise the line."""

    def __init__(self, source: str) -> None:
        self.builder = RunBuilder(source)
        self.diagnostic: PrintedDiagnostic | None = None
        self.change: PrintedChange | None = None
        self.actions = PrintedActions()
        self.in_output_heredoc = False
        self.heredoc: list[str] = []
        self.provisioner_output: dict[str, list[str]] = {}
        self.all_provisioner_output: str | None = None
        self.previous = ""
        self.possible_heading: Heading | None = None
        """An `Error:` line that was taken as text of the open error. The next line may show it to be a heading."""
        self.interrupts_a_warning = False
        """Whether the open error's frame began inside a warning, as happens when stdout and stderr are mixed."""

    def feed(self, line: str) -> None:
        if line == TERRAGRUNT_SIGN:
            self.builder.via_terragrunt = True
            return
        if self.in_output_heredoc or (self.change and self.change.in_heredoc):
            self._heredoc_line(line)
        elif line in (BREAK, "╷", "╵"):
            self._boundary(line)
        elif not (self.diagnostic and self._diagnostic_line(self.diagnostic, line)) and not self._engine_line(line):
            self._unrecognised_line(line)
        self.previous = line

    def finish(self) -> None:
        self._close()
        # A heredoc that never ended may have swallowed the engine's own lines.
        self.builder.run.unrecognised += self.heredoc

    def _heredoc_line(self, line: str) -> None:
        self.heredoc.append(line)
        if self.change and self.change.in_heredoc:
            self.change.feed(line)
        else:
            self.in_output_heredoc = not line.startswith("EOT")
        if not (self.in_output_heredoc or (self.change and self.change.in_heredoc)):
            self.heredoc.clear()

    def _boundary(self, line: str) -> None:
        """Read the top or bottom of an error's frame, or a wrapper's own line. Each ends the open error's text."""
        if line == BREAK and self.diagnostic and self.diagnostic.quotes_output and self._logged_output():
            # The provisioner may have printed this line itself, and more of its output may follow.
            self.diagnostic.sealed = True
        else:
            cut = self.diagnostic
            self.close_diagnostic()
            self.interrupts_a_warning = line == "╷" and cut is not None and not cut.is_error and cut.awaits_location
            if line != BREAK:
                self.builder.run.tail.append(line)

    def _diagnostic_line(self, diagnostic: PrintedDiagnostic, line: str) -> bool:
        """Give the line to the open error or warning if it belongs there, and return whether it did."""
        previous_heading, self.possible_heading = self.possible_heading, None
        if previous_heading and diagnostic.is_second_location(line):
            diagnostic.drop_last_line()
            self.close_diagnostic()
            diagnostic = self.diagnostic = PrintedDiagnostic(previous_heading)
        match = HEADING.match(line)
        line = without_spacing(line) if match else line
        if diagnostic.is_error and not match and not line.startswith("│"):
            diagnostic.lose_frame()
        if not self._continues_diagnostic(diagnostic, line, bool(match)):
            if not (match and diagnostic.contains(heading := Heading.of(match))):
                return False
            self.possible_heading = heading
        diagnostic.feed(line)
        return True

    def _continues_diagnostic(self, diagnostic: PrintedDiagnostic, line: str, is_heading: bool) -> bool:
        """Whether the line is part of the open error, even though it may look like one of the engine's own lines.

        A provisioner's error quotes the command's output, which can look like anything. Without a frame, such a line is
        checked against the provisioner output that the log showed earlier.
        """
        if diagnostic.framed:
            return line.startswith("│") and not (is_heading and not diagnostic.is_provisioner_error)
        if not diagnostic.is_provisioner_error or not (
            is_heading or _PROGRESS.match(line) or _MILESTONE.match(line) or HEADER.match(line)
        ):
            return False
        if diagnostic.quotes_output and (said := self._logged_output()):
            return "".join(line.split()) in said
        return not is_heading and "Refreshing state..." not in line

    def _logged_output(self) -> str:
        """All the provisioner output so far, without spaces. Empty if the engine suppressed any of it."""
        if self.all_provisioner_output is None:
            said = "".join(map("".join, self.provisioner_output.values()))
            self.all_provisioner_output = "" if SUPPRESSED in said else "".join(said.split())
        return self.all_provisioner_output

    def _engine_line(self, line: str) -> bool:
        """Read the line if it is one that the engine prints, and return whether it was."""
        if progress := _PROGRESS.match(line):
            return self._progress(progress)
        if header := HEADER.match(line):
            self._close()
            self.change = PrintedChange(header)
            if self.change.action is Action.UNRECOGNISED:
                # The unknown wording may still mention replace_triggered_by.
                self.builder.run.unrecognised.append(line)
        elif call := CALL.match(line):
            self._call(call)
        elif "Error " in line and OLD_HEADING.match(without_spacing(line)):
            self._close()
            self.builder.run.tail.append(without_spacing(line))
        elif start := HEADING.match(line):
            self._close()
            self.diagnostic = PrintedDiagnostic(Heading.of(start), frame_opened=self.previous == "╷")
            if not self.diagnostic.is_error:
                # A warning's summary may be wrapped, so it is searched together with the lines below.
                self.builder.run.unrecognised.append(self.diagnostic.summary)
        elif (milestone := _MILESTONE.match(line)) and not (self.change and milestone["hole"]):
            if not (milestone["hole"] and self._is_shortened_error()):
                self._close()
            self._milestone(milestone, line)
        else:
            return False
        return True

    def _is_shortened_error(self) -> bool:
        """Whether a `...` line stands for the location that somebody cut out of a pasted error.

        That is assumed only if the log has no steps. In a longer log, the text after a cut may belong to another error.
        """
        return bool(self.diagnostic and self.diagnostic.is_bare_heading and not self.builder.run.operations)

    def _unrecognised_line(self, line: str) -> None:
        run = self.builder.run
        if self.change:
            self.change.feed(line)
            # An attribute's value can hold any phrase, so it is not searched.
            if " = " not in line:
                run.unrecognised.append(line)
            if self.change.closed:
                self.close_change()
        elif self.diagnostic and not self.diagnostic.framed:
            if self.diagnostic.feed(line):
                run.unrecognised.append(line)
        elif line.endswith(("<<EOT", "<<-EOT")):
            self.in_output_heredoc = True
        elif not self.actions.feed(line, run.invocations):
            run.unrecognised.append(line)
            run.tail.append(line)
            run.starts_midway |= not self.previous and bool(_CUT_START.match(line))
            # The line may be progress that is masked, wrapped, or behind a prefix that tfmend does not know.
            run.has_holes |= bool(PROGRESS_PHRASE.search(line) or CALL_PHRASE.search(line))

    def _progress(self, match: re.Match[str]) -> bool:
        """Read a line that starts with `ADDRESS:`, and return whether it was progress or a provisioner's output."""
        subject, tag, doing, done, duration, rest = match.groups()
        deposed = bool(tag and tag.startswith("deposed object"))
        if tag and not deposed:
            self.provisioner_output.setdefault(subject, []).append(match.string[match.end(2) + 2 :])
            self.all_provisioner_output = None
            self.builder.provisioner_said(parse_address(subject), rest)
            return True
        if not doing and not done:
            self.builder.run.has_holes |= bool(rest) and any(word.startswith(rest[:5]) for word in _VERBS)
            return False
        self._close()
        self.builder.run.tail.clear()
        address = parse_address(subject)
        if address.mode == "managed":
            self._operation(address, doing, done, duration, rest, deposed)
        return True

    def _call(self, match: re.Match[str]) -> None:
        self._close()
        self.builder.run.tail.clear()
        if match["outcome"]:
            trigger = parse_address(match["trigger"]) if match["trigger"] else None
            self.builder.called(Call(parse_action(match["action"]), trigger, None, _OUTCOMES[match["outcome"]]))

    def _operation(self, address: Address, doing: str, done: str, duration: str, rest: str, deposed: bool) -> None:
        # A line such as "Still modifying..." shortens a long id with dots.
        whole = rest.startswith(" [id=") and rest.endswith("]") and "..." not in rest
        id_ = legible_id(rest[5:-1]) if whole else None
        self.builder.run.has_holes |= rest.startswith(" [") and "]" not in rest
        if done:
            self.builder.advanced(address, _VERBS[done], _seconds(duration), True, id_)
        elif doing.startswith("Still"):
            elapsed = _ELAPSED.search(rest[-300:])
            self.builder.advanced(address, _VERBS[doing], _seconds(elapsed[1]) if elapsed else None, False, None)
        elif doing in _VERBS:
            self.builder.started(address, _VERBS[doing], id_, deposed)
        elif doing.startswith("Provisioning"):
            self.builder.provisioning(address)
        elif not deposed:
            self.builder.planning().refreshed[address] = id_

    def _milestone(self, match: re.Match[str], line: str) -> None:
        builder = self.builder
        if match["json"]:
            read_message(line, builder)
        elif match["complete"] is not None:
            if "add" in (counts := _counts(line)) or line.endswith("destroyed."):
                builder.completed(Counts(**counts), destroy_mode=line.startswith("Destroy"))
        elif match["planned"]:
            builder.plan_ended(Counts(**counts) if "destroy" in (counts := _counts(line)) else None)
        elif match["unchanged"]:
            builder.plan_ended(Counts())
            builder.run.unrecognised.append(line)
            # A refresh-only plan leaves every change out.
            builder.run.targeted |= "still matches" in line or line.startswith("This")
        else:
            self._notice(match, line)

    def _notice(self, match: re.Match[str], line: str) -> None:
        builder = self.builder
        if match["interrupt"]:
            builder.run.interrupts = 2 if line.startswith("Two") else max(1, builder.run.interrupts)
        elif match["unapplied"]:
            builder.run.only_planned = True
        elif match["engine"]:
            name = TOFU if match["engine"] == "OpenTofu" else TERRAFORM
            builder.engine = EngineVersion(name, match["version"] or builder.engine.version)
        elif match["setup"]:
            builder.planning().tail.clear()
        elif match["hole"]:
            builder.run.damaged()
        elif match["crash"]:
            builder.error(Diagnostic(ENGINE_CRASH))

    def _close(self) -> None:
        """End whichever error, planned change or list of actions is open."""
        if self.diagnostic:
            self.close_diagnostic()
        if self.change:
            self.close_change()
        self.actions.end()

    def close_diagnostic(self) -> None:
        printed, self.diagnostic, self.possible_heading = self.diagnostic, None, None
        if printed and printed.is_error:
            error = printed.diagnostic()
            if self.interrupts_a_warning and not self.builder.run.is_in_flight(error.address):
                # The address and the location may be the interrupted warning's, so they are dropped.
                error = Diagnostic(error.summary, error.detail)
            self.builder.error(error)
        self.interrupts_a_warning = False

    def close_change(self) -> None:
        printed, self.change = self.change, None
        if printed and not printed.is_drift:
            self.builder.planned(printed.address, printed.change(), printed.deposed_key, printed.has_reason)
            self.actions.follow(printed.address, printed.action)


def _counts(summary: str) -> dict[str, int]:
    return {word: int(number) for number, word in _COUNT.findall(summary[:200])}


@lru_cache(maxsize=1024)
def _seconds(duration: str) -> int:
    parts = re.findall(r"([0-9]{1,9})(?:\.[0-9]+)?(h|ms|m|s)", duration[:40])
    return sum(int(number) * {"h": 3600, "m": 60, "s": 1, "ms": 0}[unit] for number, unit in parts)
