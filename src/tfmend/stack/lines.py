"""Finding the rows of events in pasted text, and the message with which a deployment tool ends.

One row may be spread over several lines, or several rows may share one. `read_listing` first undoes that where the
layout is known, as for SAM and Ansible, and then `_Reader` goes through the lines. columns.py reads each single row.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice, pairwise

from tfmend.stack.columns import (
    DAY,
    STATUS,
    TIME,
    Row,
    field_of,
    header_of,
    is_operation_id,
    opens_row,
    read_row,
    reason_of,
    row_of,
)

_NAME = r"(?P<stack>[A-Za-z][A-Za-z0-9-]{0,127})"
_STATUS = r"(?P<status>[A-Z_]{6,50}_(?:IN_PROGRESS|COMPLETE|FAILED))"
_TROUBLE = rf"(?=\w{{0,50}}(?:ROLLBACK|FAILED|PROGRESS)){_STATUS}"
"""A status that is not a plain success. A message may name a good status only as the one that a tool waits for."""
_MESSAGES = tuple(
    re.compile(pattern)
    for pattern in (
        rf"The stack named {_NAME} (?:failed|is in a failed state)[^:]{{0,100}}: {_STATUS}",
        rf"Failed to create/update the stack: {_NAME}(?:,.{{0,250}}?expected path: \"{_STATUS})?",
        rf"[:/]stack/{_NAME}/[\w-]{{1,40}} is in {_STATUS} state",
        rf"[Ss]tack:? [\[\"']?{_NAME}[\]\"']? (?:is in|(?:has |is in )?(?:status|state):?) {_TROUBLE}",
        rf"^Status: {_NAME} - {_STATUS}",
        rf":stack/{_NAME}/[\w-]{{1,40}}\) \w{{6}}: failed to [^(]{{0,100}}\({_STATUS}\)",
        rf'(?P<heads_rows>unexpected) status "{_STATUS}" while waiting for CloudFormation stack "{_NAME}"',
        r"The resource (?P<logical_id>[A-Za-z0-9]{1,255}) is in an? [A-Z]{6}_FAILED state",
        r"Name: (?P<logical_id>[\w:/.-]{1,500}) \([\w:]{1,200}\),? Event Type: \w{1,20},? Reason: (?P<reason>.+)",
        r"An error occurred(?: while provisioning your stack)?: (?P<logical_id>[A-Za-z0-9]{1,255}) - (?P<reason>.+)",
    )
)
"""The closing messages of CDK, SAM, Serverless and others. The groups' names are the fields of Closing."""
_WRAPPED = re.compile(
    r"^( {1,20})An error occurred.*+(?>\n\1\S.*+)++|^ *+Resource Name:.*+(?:\n.*+){1,3}?\n *+Reason: .*+", re.MULTILINE
)
"""A closing message that runs over several lines."""

_WRAPPED_ROW = re.compile(r" {0,16}[A-Z]{6,8}_[A-Z_]{1,40} {2,200}[A-Z]\w{1,63}::")
"""The first line of a row in SAM's table: a status, padding, and a resource type."""
_QUOTED_ROW = re.compile(
    rf'(?:^|[\[,]) {{0,40}}+"(?:StackEvent )?'
    rf'(\w{{2,64}}::[\w:-]{{1,200}}+ [\w-]{{1,255}}+ (?:{STATUS.pattern})(?>\\.|[^"\\])*+)"'
)
"""A row as one quoted string in a list, as Ansible prints it."""
_VALUE_BELOW = re.compile(r"(?<=\w:)\n {1,80}+(?=')")
"""The line break after a key, where Node prints a long value on the next line."""
_LONE_STATUS = re.compile(rf"\W{{0,9}}(?i:resource_?status)\W{{1,40}}(?:{STATUS.pattern})")
"""A line with only a status field, which is what remains of a record that was cut."""
_WORD = re.compile(r"\S+")
_ELISION = re.compile(r"[\[(<]?(?:\.{3,9}|…|snip|truncated)[\])>]?", re.IGNORECASE)
"""A line by which someone marked that rows were left out."""
# Lines that may follow a row and are no part of its reason: horizontal rules, stack traces, the old console's details,
# headings, and a tool's own messages.
_NO_REASON = re.compile(
    r"[-=+|_]{4}|\\_|at \S|new \w|Physical ID|Client Request Token|Timestamp\s|Operation ID|Failed resources"
    r"|Error:|Serverless|View the full|[❌✖×✅]|\[[█·]|\S{1,200} \S{0,20}\(\S{1,400}:\d{1,6}:\d{1,6}\)"
)
_MAX_CELLS = 4
"""Where each cell has a line of its own, the most lines that can come before the row's status."""

_PAIR = re.compile(r"""[\s{]{0,80}+["']?([A-Za-z][A-Za-z_ ]{1,40}+)["']? {0,40}+[:=](?!:)(.*)""")
"""A line with one field, such as `LogicalResourceId: Jobs`."""


@dataclass(frozen=True, slots=True)
class Closing:
    """What a deployment tool's closing message says. It often has a status or a reason that the rows lack."""

    stack: str = ""
    status: str = ""
    logical_id: str = ""
    reason: str = ""
    heads_rows: str = ""
    """Not empty if the tool prints the rows below its message, as eksctl does."""


@dataclass(slots=True)
class Listing:
    """Everything that was found in a paste, in the order of the text."""

    rows: list[Row] = field(default_factory=list)
    closings: list[tuple[int, Closing]] = field(default_factory=list)
    """The closing messages, each after the number of rows that came before it."""
    unread: int = 0
    """How many rows were seen and could not be read."""
    elided: bool = False
    """The text marks a place where rows were left out."""


def read_listing(text: str) -> Listing:
    reader, text = _Reader(), _VALUE_BELOW.sub(" ", text)
    lines = (part for line in _unwrapped(_joined_messages(text).splitlines()) for part in _unfolded(line))
    for line_or_row in _with_records(lines):
        if isinstance(line_or_row, Row):
            reader.take(line_or_row)
        else:
            reader.read(line_or_row)
    reader.end_row()
    reader.listing.unread += bool(reader.cells)
    return reader.listing


class _Reader:
    """Builds a Listing from one line at a time."""

    def __init__(self) -> None:
        self.listing = Listing()
        self.header: list[str] = []
        self.day = ""
        """The date for rows that show only a time. The old console shows a date once, above that day's rows."""
        self.cells: list[str] = []
        """The lines of a row that is not whole yet. A copy from a browser may put each cell on a line of its own."""
        self.reason_parts: list[str] | None = None
        """The parts of the last row's reason, for as long as further lines may add to it. Otherwise None."""
        self.is_spread = False
        """The last row had a line for each cell, so a blank line does not end its reason."""

    def read(self, line: str) -> None:
        text = line.strip()
        if DAY.fullmatch(text):
            self.day = text
        elif not text or is_operation_id(text):
            if not self.is_spread:
                self.end_row()
        elif _ELISION.fullmatch(text):
            self.listing.elided = True
        elif header := header_of(line):
            self.header = header
        elif not self._starts_row(line):
            self._read_other(text)

    def take(self, row: Row) -> None:
        """Add a row that has already been read."""
        self.end_row()
        self.listing.rows.append(row)

    def end_row(self) -> None:
        """Finish the last row: no further line adds to its reason."""
        if self.reason_parts:
            self.listing.rows[-1].reason = reason_of(" ".join(self.reason_parts).split())
        self.reason_parts = None

    def _starts_row(self, line: str) -> bool:
        """Read the line as a row, or as one cell of a row. False if it is neither."""
        opens = opens_row(line)
        if opens or len(self.cells) > _MAX_CELLS:
            self.listing.unread += bool(self.cells)
            self.cells = []
        if opens and (time := TIME.search(line)) and DAY.fullmatch(time["date"] or ""):
            self.day = time["date"]
        row = read_row(line, self.header, self.day)
        if row and row.kind:
            # The line is a whole row, so the lines collected above it were not cells, but other lines of a log.
            self.cells = []
        elif self.cells:
            row = read_row("\t".join([*self.cells, line]), self.header, self.day)
        if row:
            self._add(row, short=opens and len(line.split()) < 7)
            return True
        if self.cells or (opens and len(TIME.sub("", line).split()) < 3):
            self.end_row()
            self.cells.append(line)
            return True
        return False

    def _add(self, row: Row, short: bool) -> None:
        """Add a row, and decide whether its reason may go on below. A `short` line has a time and few words."""
        self.take(row)
        self.is_spread, self.cells = bool(self.cells), []
        goes_on = self.is_spread or row.status.endswith("FAILED") or (short and not row.kind)
        self.reason_parts = [row.reason] if goes_on else None

    def _read_other(self, text: str) -> None:
        """Read a line that starts no row: a closing message, a damaged row, more of the last reason, or noise."""
        if closing := _closing_in(text.strip("`")):
            self.listing.closings.append((len(self.listing.rows), closing))
        elif _LONE_STATUS.match(text) or ((opens_row(text) or text.startswith("|")) and STATUS.search(text)):
            self.listing.unread += 1
        elif self.reason_parts is not None and not opens_row(text) and not _NO_REASON.match(text):
            self.reason_parts.append(text)
            return
        self.end_row()


def _joined_messages(text: str) -> str:
    """The text with each closing message on one line. Serverless and Amplify spread theirs over several."""
    return _WRAPPED.sub(lambda message: " ".join(message[0].split()), text)


def _closing_in(line: str) -> Closing | None:
    found = next((found for message in _MESSAGES if (found := message.search(line))), None)
    return Closing(**found.groupdict("")) if found else None


def _unwrapped(lines: list[str]) -> Iterator[str]:
    """The lines, with each row of SAM's table on one line. SAM wraps a cell within its column, even inside a word."""
    starts: list[int] = []
    columns: list[list[str]] = []
    for line in [*lines, ""]:
        begins = _WRAPPED_ROW.match(line)
        if columns and (begins or not _is_aligned(line, starts)):
            yield _joined(columns, starts)
            columns = []
        if begins and (starts := _column_starts(line)):
            columns = [[] for _ in starts]
        if not columns:
            yield line
            continue
        for column, start, end in zip(columns, starts, [*starts[1:], None], strict=True):
            column.append(line[start:end].strip())


def _column_starts(line: str) -> list[int]:
    starts = [word.start() for word in islice(_WORD.finditer(line), 4)]
    return starts if len(starts) > 2 else []


def _is_aligned(line: str, starts: list[int]) -> bool:
    """Whether the line continues a wrapped row, because its text keeps to the columns that begin at `starts`."""
    indent = len(line) - len(line.lstrip())
    gaps = (line[start - 2 : start] for start in starts[1:])
    return bool(line.strip()) and indent in starts and not "".join(gaps).strip() and "---" not in line[: starts[1]]


def _joined(columns: list[list[str]], starts: list[int]) -> str:
    """One line from a wrapped row's pieces. The columns are the status, the type, the logical id and the reason."""
    pieces = [piece for column in columns[3:] for piece in column if piece]
    width = max([starts[1] - starts[0] - 4, *map(len, pieces)])
    reason = pieces[:1]
    for above, piece in pairwise(pieces):
        # SAM splits only a word that is longer than the column. Such a word must be joined without a space, or a secret
        # in it would not be masked.
        split = len(above) == width and len(above.split()[-1] + piece.split()[0]) > width
        reason.append(piece if split or above.endswith("-") else f" {piece}")
    return " ".join([*("".join(column) for column in columns[:3]), "".join(reason)])


def _unfolded(line: str) -> list[str]:
    """Split a line that holds several rows. Ansible prints rows as a list of strings, and a copy may join lines."""
    if quoted := _QUOTED_ROW.findall(line):
        return quoted
    if not opens_row(line) or len(STATUS.findall(line)) < 2:
        return [line]
    parts = [line[start:end] for start, end in pairwise([*(time.start() for time in TIME.finditer(line)), len(line)])]
    return parts if len(parts) > 1 and all(read_row(part, [], "") for part in parts) else [line]


def _with_records(lines: Iterable[str]) -> Iterator[str | Row]:
    """The lines, with a Row in place of each record that has a line for each field.

    An SDK, Ansible or PowerShell dumps events that way. The lines of a record that gives no row are passed on.
    """
    for is_pair, group in groupby(lines, lambda line: bool(_PAIR.match(line))):
        if not is_pair:
            yield from group
            continue
        for record_lines, fields in _records(group):
            row = row_of(fields, "")
            yield from [row] if row else record_lines


def _records(lines: Iterable[str]) -> Iterator[tuple[list[str], dict[str, str]]]:
    """Each record's lines and fields. A key that recurs starts the next record."""
    record_lines: list[str] = []
    keys: set[str] = set()
    fields: dict[str, str] = {}
    for pair in filter(None, map(_PAIR.match, lines)):
        if pair[1] in keys:
            yield record_lines, fields
            record_lines, keys, fields = [], set(), {}
        record_lines.append(pair.string)
        keys.add(pair[1])
        if field := field_of(pair[1]):
            fields[field] = pair[2].strip(" ,").removesuffix(" }").strip("\"'").replace('\\"', '"')
    yield record_lines, fields
