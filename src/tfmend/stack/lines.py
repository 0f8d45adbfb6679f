"""The rows in a paste, each gathered from the lines that it is spread over."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise

from tfmend.stack.closing import Closing, closing_in, joined_messages
from tfmend.stack.columns import STATUS, Row, header_of, is_operation_id, opens_row, read_row, reason_of
from tfmend.stack.records import with_records
from tfmend.stack.times import DAY, TIME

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
