"""The rows in a paste, each gathered from the lines that it is spread over."""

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

# MERGED: The message with which a deployment tool ends. It often has what the rows lack.

_NAME = r"(?P<stack>[A-Za-z][A-Za-z0-9-]{0,127})"
_STATUS = r"(?P<status>[A-Z_]{6,50}_(?:IN_PROGRESS|COMPLETE|FAILED))"
_TROUBLE = rf"(?=\w{{0,50}}(?:ROLLBACK|FAILED|PROGRESS)){_STATUS}"  # a good status may be only what a tool waits for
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
_WRAPPED = re.compile(
    r"^( {1,20})An error occurred.*+(?>\n\1\S.*+)++|^ *+Resource Name:.*+(?:\n.*+){1,3}?\n *+Reason: .*+", re.MULTILINE
)


@dataclass(frozen=True, slots=True)
class Closing:
    stack: str = ""
    status: str = ""
    logical_id: str = ""
    reason: str = ""
    heads_rows: str = ""  # set if the tool prints the rows below its message, as eksctl does


def joined_messages(text: str) -> str:
    """The text with each message on one line. Serverless wraps and indents its own; Amplify gives each part a line."""
    return _WRAPPED.sub(lambda found: " ".join(found[0].split()), text)


def closing_in(line: str) -> Closing | None:
    found = next((found for message in _MESSAGES if (found := message.search(line))), None)
    return Closing(**found.groupdict("")) if found else None


# MERGED: The rows in a paste, each gathered from the lines that it is spread over.

_WRAPPED_ROW = re.compile(r" {0,16}[A-Z]{6,8}_[A-Z_]{1,40} {2,200}[A-Z]\w{1,63}::")
_QUOTED_ROW = re.compile(
    rf'(?:^|[\[,]) {{0,40}}+"(?:StackEvent )?'
    rf'(\w{{2,64}}::[\w:-]{{1,200}}+ [\w-]{{1,255}}+ (?:{STATUS.pattern})(?>\\.|[^"\\])*+)"'
)
_VALUE_BELOW = re.compile(r"(?<=\w:)\n {1,80}+(?=')")  # where Node prints a long one
_LONE_STATUS = re.compile(rf"\W{{0,9}}(?i:resource_?status)\W{{1,40}}(?:{STATUS.pattern})")  # of a record that is cut
_WORD = re.compile(r"\S+")
_ELISION = re.compile(r"[\[(<]?(?:\.{3,9}|…|snip|truncated)[\])>]?", re.IGNORECASE)
# Rules, stack traces, the old console's details, headings and a tool's own messages.
_NO_REASON = re.compile(
    r"[-=+|_]{4}|\\_|at \S|new \w|Physical ID|Client Request Token|Timestamp\s|Operation ID|Failed resources"
    r"|Error:|Serverless|View the full|[❌✖×✅]|\[[█·]|\S{1,200} \S{0,20}\(\S{1,400}:\d{1,6}:\d{1,6}\)"
)
_MAX_CELLS = 4  # lines from a row's time to its status


@dataclass(slots=True)
class Listing:
    rows: list[Row] = field(default_factory=list)
    closings: list[tuple[int, Closing]] = field(default_factory=list)  # each with the number of rows before it
    unread: int = 0
    elided: bool = False


def read_listing(text: str) -> Listing:
    reader, text = _Reader(), _VALUE_BELOW.sub(" ", text)
    for each in with_records(
        part for line in _unwrapped(joined_messages(text).splitlines()) for part in _unfolded(line)
    ):
        if isinstance(each, Row):
            reader.take(each)
        else:
            reader.read(each)
    reader.end_row()
    reader.listing.unread += bool(reader.cells)
    return reader.listing


class _Reader:
    def __init__(self) -> None:
        self.listing = Listing()
        self.header: list[str] = []
        self.day = ""  # the old console shows a date once, above that day's rows
        self.cells: list[str] = []  # a browser may put each cell on a line of its own
        self.more: list[str] | None = None  # the last row's reason, while it may go on
        self.spread = False

    def read(self, line: str) -> None:
        text = line.strip()
        if DAY.fullmatch(text):
            self.day = text
        elif not text or is_operation_id(text):
            if not self.spread:
                self.end_row()
        elif _ELISION.fullmatch(text):
            self.listing.elided = True
        elif header := header_of(line):
            self.header = header
        elif not self._starts_row(line):
            self._other(text)

    def take(self, row: Row) -> None:
        self.end_row()
        self.listing.rows.append(row)

    def end_row(self) -> None:
        if self.more:
            self.listing.rows[-1].reason = reason_of(" ".join(self.more).split())
        self.more = None

    def _starts_row(self, line: str) -> bool:
        opens = opens_row(line)
        if opens or len(self.cells) > _MAX_CELLS:
            self.listing.unread += bool(self.cells)
            self.cells = []
        if opens and (time := TIME.search(line)) and DAY.fullmatch(time["date"] or ""):
            self.day = time["date"]
        row = read_row(line, self.header, self.day)
        if row and row.kind:
            self.cells = []  # a row in itself, so the lines above were a log's own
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
        self.take(row)
        self.spread, self.cells = bool(self.cells), []
        goes_on = self.spread or row.status.endswith("FAILED") or (short and not row.kind)
        self.more = [row.reason] if goes_on else None

    def _other(self, text: str) -> None:
        if closing := closing_in(text.strip("`")):
            self.listing.closings.append((len(self.listing.rows), closing))
        elif _LONE_STATUS.match(text) or ((opens_row(text) or text.startswith("|")) and STATUS.search(text)):
            self.listing.unread += 1
        elif self.more is not None and not opens_row(text) and not _NO_REASON.match(text):
            self.more.append(text)
            return
        self.end_row()


def _unfolded(line: str) -> list[str]:
    """The rows held in one line. Ansible prints rows as a list of strings, and a copy may lose its line breaks."""
    if quoted := _QUOTED_ROW.findall(line):
        return quoted
    if not opens_row(line) or len(STATUS.findall(line)) < 2:
        return [line]
    parts = [line[start:end] for start, end in pairwise([*(time.start() for time in TIME.finditer(line)), len(line)])]
    return parts if len(parts) > 1 and all(read_row(part, [], "") for part in parts) else [line]


def _unwrapped(lines: list[str]) -> Iterator[str]:
    """The lines with SAM's cells made whole. It wraps each within its column, even inside a status or an id."""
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
    indent = len(line) - len(line.lstrip())
    gaps = (line[start - 2 : start] for start in starts[1:])
    return bool(line.strip()) and indent in starts and not "".join(gaps).strip() and "---" not in line[: starts[1]]


def _joined(columns: list[list[str]], starts: list[int]) -> str:
    pieces = [piece for column in columns[3:] for piece in column if piece]
    width = max([starts[1] - starts[0] - 4, *map(len, pieces)])
    reason = pieces[:1]
    for above, piece in pairwise(pieces):
        # Only a word longer than the column is split, and a split secret would escape the mask.
        split = len(above) == width and len(above.split()[-1] + piece.split()[0]) > width
        reason.append(piece if split or above.endswith("-") else f" {piece}")
    return " ".join([*("".join(column) for column in columns[:3]), "".join(reason)])


# MERGED: Events with a line for each field, as an SDK, Ansible or PowerShell dumps them.

_PAIR = re.compile(r"""[\s{]{0,80}+["']?([A-Za-z][A-Za-z_ ]{1,40}+)["']? {0,40}+[:=](?!:)(.*)""")


def with_records(lines: Iterable[str]) -> Iterator[str | Row]:
    """A row in place of the lines of each whole record."""
    for is_pair, group in groupby(lines, lambda line: bool(_PAIR.match(line))):
        if not is_pair:
            yield from group
            continue
        for own, fields in _records(group):
            row = row_of(fields, "")
            yield from [row] if row else own


def _records(lines: Iterable[str]) -> Iterator[tuple[list[str], dict[str, str]]]:
    """Each record's lines and fields. A key that recurs starts the next record."""
    own: list[str] = []
    keys: set[str] = set()
    fields: dict[str, str] = {}
    for pair in filter(None, map(_PAIR.match, lines)):
        if pair[1] in keys:
            yield own, fields
            own, keys, fields = [], set(), {}
        own.append(pair.string)
        keys.add(pair[1])
        if field := field_of(pair[1]):
            fields[field] = pair[2].strip(" ,").removesuffix(" }").strip("\"'").replace('\\"', '"')
    yield own, fields
