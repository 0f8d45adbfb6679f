"""One error or warning as the engines print it, with or without its frame."""

import re
from contextlib import suppress

from tfmend.address import ADDRESS, Address, parse_address
from tfmend.evidence.config.model import Location
from tfmend.evidence.log.model import PROVISIONER_ERROR, Diagnostic

MAX_DETAIL_CHARACTERS = 100_000

_WITH = re.compile(rf"with (?:({ADDRESS})|\S{{0,300}}provider\[.{{0,300}}),$")
_ON = re.compile(r"on (.{1,500}?) line ([0-9]{1,9})(?:, in .*)?:$")
_SNIPPET = re.compile(r"[0-9]+:(?: |$)|[├│]|\(source code not available\)")
_STATE_DUMP = re.compile(r'\{\s*+\\?"version\\?":\s*+4\b')


class PrintedDiagnostic:
    def __init__(self, is_error: bool, summary: str, framed: bool) -> None:
        self.is_error = is_error
        self.summary = summary
        self.framed = framed
        self.quotes_output = False
        """The provisioner's own output has begun."""
        self.sealed = False
        """Nothing more belongs to its text."""
        self._address: Address | None = None
        self._location: Location | None = None
        self._in_snippet = False
        self._detail: list[str] = []
        self._size = 0

    @property
    def is_provisioner_error(self) -> bool:
        return self.summary.endswith(PROVISIONER_ERROR)

    def feed(self, line: str) -> None:
        # A pasted error often lacks the bar on its first line.
        self.framed |= line.startswith("│") and not self._location
        line = line.removeprefix("│").strip() if self.framed else line
        if not line or self.sealed or (self._in_snippet and _SNIPPET.match(line)):
            return  # the snippet is source and values: never a cause, and possibly a secret
        self._in_snippet = False
        if not self._location and (subject := _WITH.match(line)):
            with suppress(ValueError):
                self._address = parse_address(subject[1] or "")
        elif not self._location and (place := _ON.match(line)):
            self._location, self._in_snippet = Location(place[1].replace("\\", "/"), int(place[2])), True
        elif self._size < MAX_DETAIL_CHARACTERS:
            self._detail.append(line)
            self._size += len(line)
        self.quotes_output |= "Output:" in line

    def diagnostic(self) -> Diagnostic:
        return Diagnostic(_tidy(self.summary), _tidy(" ".join(self._detail)), self._address, self._location)


def _tidy(text: str) -> str:
    return " ".join(_STATE_DUMP.split(text[:MAX_DETAIL_CHARACTERS], 1)[0].split())
