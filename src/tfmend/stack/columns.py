"""Reading one row of events, and the time in it, from one line of text.

Tools order and separate their columns differently, for example:

    2025-03-04 10:00:55 UTC+0000 | Api | UPDATE_FAILED | Rate exceeded
    shop | 2/6 | 10:00:55 AM | UPDATE_FAILED | AWS::SQS::Queue | Jobs Rate exceeded

So unless a header or a label names the columns, each is recognised by its shape and by its place beside the status.
"""

import re
from dataclasses import dataclass
from datetime import datetime

from tfmend.stack.events import STACK_TYPE, name_in, parse_time

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_DATE = (
    rf"\d{{4}}[-/]\d\d[-/]\d\d|\d\d?[-/.]\d\d?[-/.]\d{{4}}"
    rf"|(?:[A-Z][a-z]{{2}},? )?(?:{_MONTH} \d\d?,?|\d\d? {_MONTH}) \d{{4}}"
)
DAY = re.compile(r"\d{4}-\d\d-\d\d")
TIME = re.compile(
    rf"(?<![\w:./-])\[?(?:(?P<date>{_DATE})(?:T|,?\s{{1,3}}))?"
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)[:.](?P<second>\d\d)(?P<fraction>[.,]\d{1,9})?(?:\s?(?P<half>[AaPp])\.?[Mm]\.?)?"
    r"(?: ?(?:UTC|GMT|Z))?(?: ?(?P<zone>[+-]\d\d:?\d\d))?(?: \([^\W\d_a-z][\w ,+:-]{1,50}\))?\]?(?![\w.])"
)
"""A time of day as consoles and deployment tools print it, with or without a date and a zone."""

STATUS = re.compile(
    r"(?:CREATE|UPDATE|DELETE|IMPORT|EXPORT|REVIEW|ROLLBACK)_(?:[A-Z_]{1,40}_)?(?:IN_PROGRESS|COMPLETE|FAILED|SKIPPED)"
    r"|(?:UPDATE_COMPLETE_C|(?:UPDATE|IMPORT)_ROLLBACK_[ICF])[A-Z_]{0,30}"  # a long status, cut to a column's width
)
_TYPE = re.compile(r"[A-Z]\w{1,63}::[\w:@.-]{0,200}")
_NAME = re.compile(r"[A-Za-z0-9][\w./@{}$-]{0,1000}")
_STACK_NAME = re.compile(r"[A-Za-z][A-Za-z0-9-]{0,127}")
_BRACKETED = re.compile(r"\(([A-Za-z0-9]{1,255})\)")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_COUNTER = re.compile(r"\d{1,5}(?:/\d{1,5})?")
"""CDK's count of progress, such as 2/6."""
_REGION = re.compile(r"[a-z]{2}(?:-[a-z]{2,12}){1,2}-\d:")
_DIVIDER = re.compile(r"[|│\t]")
_KEY = re.compile(
    r"\b((?:Logical|Physical)ResourceId|Resource(?:Status|StatusReason|Type|Properties)"
    r"|[Ll]ogical ID|Status [Rr]eason|Status(?=:[ |]{1,9}[A-Z]{6,8}_))[:=] ?"
)
"""A field's name in a log line, such as `LogicalResourceId: `."""
_EMPTY = frozenset({"", "-", "–", "->", "CONFIGURATION_COMPLETE", "VALIDATION_FAILED"})
"""Cells that say nothing: placeholders, and the console's "detailed status"."""
_LOG_PREFIXES = frozenset({"CloudFormation", "INFO", "WARN", "WARNING", "ERROR", "DEBUG"})
"""Words in a log's prefix that could be mistaken for a logical id."""
_WHEN = "\0"
"""A mark that is left among a row's words where a time was taken out."""
_MAX_WORDS_TO_STATUS = 40
"""A row's status must be among its first words, this many at most."""

_HEADINGS = {
    "logical_id": ("logicalid", "logicalresourceid", "logical", "resource", "resourceid", "id"),
    "status": ("status", "resourcestatus"),
    "reason": ("reason", "statusreason", "resourcestatusreason"),
    "kind": ("type", "resourcetype"),
    "physical_id": ("physicalid", "physicalresourceid"),
    "time": ("time", "timestamp"),
    "stack": ("stack", "stackname"),
    "properties": ("properties", "resourceproperties"),
}
"""For each field of a row, the column headings that mean it, in lower case and with only their letters."""
_FIELDS = {heading: field for field, headings in _HEADINGS.items() for heading in headings}


@dataclass(frozen=True, slots=True)
class Moment:
    """A row's time, which may lack a date."""

    clock: int
    """The seconds since midnight."""
    time: datetime | None
    """The full time. None if the row has no date that can be read."""


@dataclass(slots=True)
class Row:
    """One event as a paste shows it. It is filled in piece by piece, and paste.py turns it into a StackEvent."""

    logical_id: str
    status: str
    reason: str = ""
    kind: str = ""
    """The resource type, such as AWS::SQS::Queue. It may be cut short."""
    when: Moment | None = None
    stack: str = ""
    """The stack that the row belongs to, if the row says so, as CDK's do."""
    physical_id: str = ""
    properties: str = ""


def read_row(line: str, header: list[str], day: str) -> Row | None:
    """The row in a line: by its labels, by the table's `header`, or else by the shapes of its cells.

    The result is None if the line is not a row. `day` is the date for a time that has none.
    """
    if row := _by_keys(line, day):
        return row
    cells = _cells_of(line)
    fields = dict(zip(header, cells, strict=True)) if len(cells) == len(header) else {}
    return row_of(fields, day) or _by_shape(cells, day)


def header_of(line: str) -> list[str]:
    """If the line is a table's header, the field of each column, with "" for a column of no use. Otherwise empty."""
    fields = list(map(field_of, _cells_of(line)))
    return fields if {"logical_id", "status"} <= set(fields) else []


def field_of(heading: str) -> str:
    """The key in _HEADINGS that a column's heading or a field's label means. Empty for any other."""
    return _FIELDS.get(re.sub(r"[^a-z]", "", heading.lower()), "")


def opens_row(line: str) -> bool:
    """Whether the line begins with a time, which the console may put after the operation's id."""
    line = line.lstrip("| \t")
    if operation := _UUID.match(line):
        line = line[operation.end() :].lstrip()
    return bool(TIME.match(line))


def is_operation_id(line: str) -> bool:
    return bool(_UUID.fullmatch(line.strip()))


def row_of(cells: dict[str, str], day: str) -> Row | None:
    """The row made of cells that are keyed by their field. None if they lack a valid status or logical id."""
    fields = {field: "" if cell in _EMPTY else cell for field, cell in cells.items() if field}
    if not STATUS.fullmatch(fields.get("status", "")) or not _NAME.fullmatch(fields.get("logical_id", "")):
        return None
    time = TIME.search(fields.pop("time", ""))
    return Row(**fields, when=_moment(time, day) if time else None)


def reason_of(words: list[str]) -> str:
    """The words as a reason, without the placeholders of empty cells at either end, and without enclosing quotes."""
    start = next((index for index, word in enumerate(words) if word not in _EMPTY), len(words))
    end = len(words)
    while end > start and words[end - 1] in ("-", "–"):
        end -= 1
    reason = " ".join(words[start:end])
    return reason[1:-1] if len(reason) > 1 and reason[0] == reason[-1] == '"' else reason


def _cells_of(line: str) -> list[str]:
    cells = (cell.strip().strip("`*") for cell in _DIVIDER.split(line.strip(" ").strip("|│")))
    return ["" if cell == "None" else cell for cell in cells]


def _by_keys(line: str, day: str) -> Row | None:
    """The row in a log line that names each field, as the API or the console does."""
    prefix, *parts = _KEY.split(line)
    fields = {field_of(key): value.strip(' ,"|-') for key, value in zip(parts[::2], parts[1::2], strict=True)}
    return row_of({"time": prefix} | fields, day)


def _by_shape(cells: list[str], day: str) -> Row | None:
    """The row in cells that nothing names. The status is found first, and the other fields by where they stand."""
    row = Row("", "")
    cells = _without_properties(cells, row)
    status_cell = next((index for index, cell in enumerate(cells) if STATUS.fullmatch(cell)), None)
    if status_cell is not None:
        cells = _set_aside(cells, status_cell, row, day)
    text = " ".join(cells)
    words = _without_times(text, row, day)
    status_word = next(
        (index for index, word in enumerate(words[:_MAX_WORDS_TO_STATUS]) if STATUS.fullmatch(word.rstrip(":"))), None
    )
    if status_word is None:
        return None
    row.status = words[status_word].rstrip(":")
    before = [
        word for word in words[:status_word] if not (word in _EMPTY or _UUID.fullmatch(word) or _REGION.fullmatch(word))
    ]
    return _around_status(
        row, before, words[status_word + 1 :], divided=status_cell is not None or f"  {words[status_word]}" in text
    )


def _without_properties(cells: list[str], row: Row) -> list[str]:
    """The cells without the ResourceProperties, which go to `row`.

    The properties may contain `|` and so span several cells. None of those may end up in the reason, which is printed.
    """
    start = next((index for index, cell in enumerate(cells) if cell.startswith("{")), len(cells))
    end = max((index + 1 for index in range(start, len(cells)) if cells[index].endswith("}")), default=len(cells))
    row.properties = "|".join(cells[start:end])
    return cells[:start] + cells[end:]


def _set_aside(cells: list[str], status_cell: int, row: Row, day: str) -> list[str]:
    """Move the cells that can be recognised anywhere, such as a time or an ARN, to `row`, and return the others.

    A reason that stands before the status is moved to the end, where most tools put it.
    """
    kept, reasons = [], []
    for index, cell in enumerate(cells):
        if time := TIME.fullmatch(cell):
            row.when = _moment(time, day)
            if index < status_cell:
                kept.append(_WHEN)
        elif cell.startswith("arn:") and " " not in cell:
            row.physical_id = cell
        elif index > status_cell + 1 and _TYPE.fullmatch(cell):
            row.kind = cell
        elif 0 < index < status_cell and " " in cell and not TIME.search(cell) and _NAME.fullmatch(cells[index - 1]):
            reasons.append(cell)
        else:
            kept.append(cell)
    if (
        status_cell > 1
        and _STACK_NAME.fullmatch(cells[0])
        and (_COUNTER.fullmatch(cells[1]) or TIME.fullmatch(cells[1]))
    ):
        row.stack = cells[0]
    return kept + reasons


def _without_times(text: str, row: Row, day: str) -> list[str]:
    """The text's words, with _WHEN in place of each time before the status.

    The last such time goes to `row`, unless a cell has already given it one. Earlier times are a CI system's.
    """
    status = STATUS.search(text)
    head, tail = (text[: status.start()], text[status.start() :]) if status else ("", "")
    for time in TIME.finditer(head):
        row.when = _moment(time, day) if row.when is None or _WHEN not in head else row.when
    return (TIME.sub(f" {_WHEN} ", head) + tail).split()


def _around_status(row: Row, before: list[str], after: list[str], divided: bool) -> Row | None:
    """Fill in the row from the words before and after its status. None if they turn out not to be a row.

    `divided` says that the status stood in a column of its own, which it would not in a sentence.
    """
    after = reason_of(after).split()
    if before and _TYPE.fullmatch(before[-1].strip("()")):
        row.kind = before.pop().strip("()")
    elif after and _TYPE.fullmatch(after[0]):
        row.kind, after = after[0], reason_of(after[1:]).split()
        if before[-2:-1] != [_WHEN] and len(before) > 1:
            # The type follows the status, so these words are only the prefix of a log line.
            before = []
    if not _take_logical_id(row, before, after):
        return None
    if after and _TYPE.fullmatch(kind := after[0].strip("()")):
        row.kind = kind
        del after[0]
    if not (divided or row.kind or before in ([], [_WHEN])) or after[:1] == ["state"]:
        # This is a sentence that mentions a status.
        return None
    _take_reason(row, after)
    return row if divided or row.kind or row.when else None


def _take_logical_id(row: Row, before: list[str], after: list[str]) -> bool:
    """Find the logical id, set it in `row` and take it out of the words. False if there is none.

    It stands just before the status and the type, or else just after them.
    """
    last = before[-1] if before else ""
    kind, _, name = last.rstrip(":").partition("/")
    if name and _TYPE.fullmatch(kind):
        row.kind, row.logical_id = kind, name
        before.clear()
    elif _NAME.fullmatch(last) and last not in _LOG_PREFIXES and not _COUNTER.fullmatch(last):
        row.logical_id = before.pop()
        if before and _TYPE.fullmatch(before[-1]):
            row.kind = before.pop()
    elif after and row.kind and (path := _after_path(after)):
        row.logical_id = path
    elif after and _NAME.fullmatch(after[0].removesuffix(":")) and not last[-1:].isalpha():
        row.logical_id = after.pop(0).removesuffix(":")
    elif row.physical_id:
        row.logical_id = name_in(row.physical_id)
    if row.stack == row.logical_id and not row.kind:
        row.stack = ""
    return bool(row.logical_id)


def _after_path(words: list[str]) -> str:
    """Take the logical id from the start of the words, or from the brackets in which CDK prints it after a path."""
    for index, word in enumerate(words[:5]):
        if (bracketed := _BRACKETED.fullmatch(word)) and (index == 1 or (index and "/" in words[index - 1])):
            del words[: index + 1]
            return bracketed[1]
    return words.pop(0) if _NAME.fullmatch(words[0]) else ""


def _take_reason(row: Row, after: list[str]) -> None:
    """Set the row's reason. Some tools put the type after it, or the date before it."""
    if after and not row.kind and after[-1] == STACK_TYPE:
        row.kind = after.pop()
    row.reason = reason_of(after)
    if (time := TIME.match(row.reason)) and time["date"]:
        row.when, row.reason = _moment(time), row.reason[time.end() :].strip()


def _moment(match: re.Match[str], day: str = "") -> Moment:
    """The Moment in a match of TIME. `day` is the date to use if the match has none."""
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + (12 if match["half"] in "Pp" else 0)
    date = _iso(match["date"]) if match["date"] else day
    clock = f"{hour:02}:{match['minute']}:{match['second']}{match['fraction'] or ''}{match['zone'] or ''}"
    seconds = hour * 3600 + int(match["minute"]) * 60 + int(match["second"])
    return Moment(seconds, parse_time(f"{date}T{clock}") if date else None)


def _iso(date: str) -> str:
    """The date in ISO form. Empty for one such as 03/04/2025, which countries read differently."""
    if date[:4].isdigit():
        return date.replace("/", "-")
    month = next((number for number, name in enumerate(_MONTHS, 1) if name in date), None)
    numbers = re.findall(r"\d+", date)
    return f"{numbers[1]}-{month:02}-{numbers[0]:0>2}" if month else ""
