"""The engines' human output, line by line, after unwrapping."""

import re

from tfmend.address import ADDRESS, Address, parse_address
from tfmend.evidence.engines import TERRAFORM, TOFU, EngineVersion
from tfmend.evidence.log.builder import SUPPRESSED, RunBuilder
from tfmend.evidence.log.diagnostic import PrintedDiagnostic
from tfmend.evidence.log.model import ENGINE_CRASH, Diagnostic, Run, Verb
from tfmend.evidence.log.stream import read_message
from tfmend.evidence.log.unwrap import BREAK, TERRAGRUNT_SIGN
from tfmend.evidence.plan.printed import HEADER, PrintedChange
from tfmend.evidence.values import is_masked

_PHRASE = (
    r"(Creating|Modifying|Destroying|Refreshing state|Still (?:creating|modifying|destroying)"
    r"|Provisioning with '[\w-]+')"
    r"\.\.\.|(Creation|Modifications|Destruction) complete after ([0-9hms.]+)"
)
_PROGRESS = re.compile(rf"({ADDRESS})(?: \((deposed object \w+|[\w-]+)\))?:(?: (?:{_PHRASE})?|$)(.*)")
LOST_PROGRESS = re.compile(rf"(?:^|: )(?:{_PHRASE})")
_VERBS = {
    **dict.fromkeys(("Creating", "Still creating", "Creation"), Verb.CREATE),
    **dict.fromkeys(("Modifying", "Still modifying", "Modifications"), Verb.UPDATE),
    **dict.fromkeys(("Destroying", "Still destroying", "Destruction"), Verb.DELETE),
}
_ELAPSED = re.compile(r"([0-9hms]{1,20}) elapsed\]")
_DIAGNOSTIC = re.compile(r"(│ *+)?(Error|Warning): (.*)")
_MILESTONE = re.compile(
    r"""(?:Apply|Destroy)\ complete!\ Resources:\ (?P<complete>.*)
    | Plan:\ (?:\d+\ to\ import,\ )?(?P<additions>\d{1,9})\ to\ add
    | (?P<unchanged>No\ changes\.)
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
    reader = _Reader(source)
    for line in lines:
        try:
            reader.feed(line)
        except (ValueError, RecursionError):
            reader.builder.run.has_holes = True
    reader.close_diagnostic()
    reader.close_change()
    return list(reader.builder.runs())


class _Reader:
    def __init__(self, source: str) -> None:
        self.builder = RunBuilder(source)
        self.diagnostic: PrintedDiagnostic | None = None
        self.change: PrintedChange | None = None
        self.in_output_heredoc = False
        self.provisioner_output: dict[str, list[str]] = {}
        self.said_by_provisioners: str | None = None

    def feed(self, line: str) -> None:
        if line == TERRAGRUNT_SIGN:
            self.builder.via_terragrunt = True
        elif self.change and self.change.in_heredoc:
            self.change.feed(line)
        elif self.in_output_heredoc:
            self.in_output_heredoc = not line.startswith("EOT")
        elif line == BREAK and self.diagnostic and self.diagnostic.quotes_output and self._logged_output():
            self.diagnostic.sealed = True  # the provisioner may have printed that line, and go on
        elif line in (BREAK, "╷", "╵"):
            self.close_diagnostic()
        elif self.diagnostic and self._continues_diagnostic(self.diagnostic, line):
            self.diagnostic.feed(line)
        elif not self._engine_line(line):
            self._other_line(line)

    def _continues_diagnostic(self, diagnostic: PrintedDiagnostic, line: str) -> bool:
        """Without a frame, a provisioner's error quotes output that can look like the engine's own lines."""
        header = _DIAGNOSTIC.match(line)
        if diagnostic.framed:
            return line.startswith("│") and not (header and not diagnostic.is_provisioner_error)
        if not diagnostic.is_provisioner_error or not (
            header or _PROGRESS.match(line) or _MILESTONE.match(line) or HEADER.match(line)
        ):
            return False
        if diagnostic.quotes_output and (said := self._logged_output()):
            return "".join(line.split()) in said
        return not header and "Refreshing state..." not in line

    def _logged_output(self) -> str:
        """All that provisioners have said, without spaces. Empty if the log hides any of it."""
        if self.said_by_provisioners is None:
            said = "".join(map("".join, self.provisioner_output.values()))
            self.said_by_provisioners = "" if SUPPRESSED in said else "".join(said.split())
        return self.said_by_provisioners

    def _engine_line(self, line: str) -> bool:
        if progress := _PROGRESS.match(line):
            return self._progress(progress)
        if header := HEADER.match(line):
            self._close()
            self.change = PrintedChange(header)
        elif start := _DIAGNOSTIC.match(line):
            self._close()
            self.diagnostic = PrintedDiagnostic(start[2] == "Error", start[3], framed=bool(start[1]))
        elif (milestone := _MILESTONE.match(line)) and not (self.change and milestone["hole"]):
            self._close()
            self._milestone(milestone, line)
        else:
            return False
        return True

    def _other_line(self, line: str) -> None:
        if self.change:
            self.change.feed(line)
            if self.change.closed:
                self.close_change()
        elif self.diagnostic and not self.diagnostic.framed:
            self.diagnostic.feed(line)
        elif line.endswith(("<<EOT", "<<-EOT")):
            self.in_output_heredoc = True
        elif LOST_PROGRESS.search(line):  # masked, wrapped, or behind a prefix that is not known
            self.builder.run.has_holes = True

    def _progress(self, match: re.Match[str]) -> bool:
        subject, tag, doing, done, duration, rest = match.groups()
        deposed = bool(tag and tag.startswith("deposed object"))
        if tag and not deposed:
            self.provisioner_output.setdefault(subject, []).append(match.string[match.end(2) + 2 :])
            self.said_by_provisioners = None
            self.builder.provisioner_said(parse_address(subject), rest)
            return True
        if not doing and not done:
            self.builder.run.has_holes |= rest.startswith(("Creat", "Modif", "Destr"))
            return False
        self._close()
        address = parse_address(subject)
        if address.mode == "managed":
            self._operation(address, doing, done, duration, rest, deposed)
        return True

    def _operation(self, address: Address, doing: str, done: str, duration: str, rest: str, deposed: bool) -> None:
        # A "Still" line shortens the id, and a CI system masks what it takes for a secret.
        whole = rest.startswith(" [id=") and rest.endswith("]") and not is_masked(rest) and "..." not in rest
        id_ = rest[5:-1] if whole else None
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
            added = re.search(r"\b([0-9]{1,9}) added", line[:200])
            if added or line.endswith("destroyed."):
                builder.completed(int(added[1]) if added else 0)
        elif match["additions"] or match["unchanged"]:
            builder.plan_ended(int(match["additions"] or 0))
            builder.run.targeted |= "still matches" in line  # a refresh-only plan leaves every change out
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
            builder.planning()
        elif match["hole"]:
            builder.run.has_holes = True
        elif match["crash"]:
            builder.error(Diagnostic(ENGINE_CRASH))

    def _close(self) -> None:
        if self.diagnostic:
            self.close_diagnostic()
        if self.change:
            self.close_change()

    def close_diagnostic(self) -> None:
        found, self.diagnostic = self.diagnostic, None
        if found and found.is_error:
            self.builder.error(found.diagnostic())
        elif found:
            self.builder.warning(found.summary)

    def close_change(self) -> None:
        found, self.change = self.change, None
        if found and not found.is_drift:
            self.builder.planned(found.address, found.change(), found.deposed_key)


def _seconds(duration: str) -> int:
    parts = re.findall(r"([0-9]{1,9})(?:\.[0-9]+)?(h|ms|m|s)", duration[:40])
    return sum(int(number) * {"h": 3600, "m": 60, "s": 1, "ms": 0}[unit] for number, unit in parts)
