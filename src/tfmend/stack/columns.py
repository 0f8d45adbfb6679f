"""One row of events. Tools order and divide their columns differently, so each is known by its shape."""

import re
from dataclasses import dataclass
from datetime import datetime

from tfmend.stack.events import STACK_TYPE, name_in, parse_time

# MERGED: Times as consoles and deployment tools print them.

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


@dataclass(frozen=True, slots=True)
class Moment:
    clock: int  # seconds since midnight
    time: datetime | None  # None without a date


def moment(found: re.Match[str], day: str = "") -> Moment:
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] in "Pp" else 0)
    date = _iso(found["date"]) if found["date"] else day
    clock = f"{hour:02}:{found['minute']}:{found['second']}{found['fraction'] or ''}{found['zone'] or ''}"
    seconds = hour * 3600 + int(found["minute"]) * 60 + int(found["second"])
    return Moment(seconds, parse_time(f"{date}T{clock}") if date else None)


def _iso(date: str) -> str:
    """The date in ISO form. Empty for one such as 03/04/2025, which countries read differently."""
    if date[:4].isdigit():
        return date.replace("/", "-")
    month = next((number for number, name in enumerate(_MONTHS, 1) if name in date), None)
    numbers = re.findall(r"\d+", date)
    return f"{numbers[1]}-{month:02}-{numbers[0]:0>2}" if month else ""


# MERGED: One row of events. Tools order and divide their columns differently, so each is known by its shape.

STATUS = re.compile(
    r"(?:CREATE|UPDATE|DELETE|IMPORT|EXPORT|REVIEW|ROLLBACK)_(?:[A-Z_]{1,40}_)?(?:IN_PROGRESS|COMPLETE|FAILED|SKIPPED)"
    r"|(?:UPDATE_COMPLETE_C|(?:UPDATE|IMPORT)_ROLLBACK_[ICF])[A-Z_]{0,30}"  # cut to a column's width
)
_TYPE = re.compile(r"[A-Z]\w{1,63}::[\w:@.-]{0,200}")
_NAME = re.compile(r"[A-Za-z0-9][\w./@{}$-]{0,1000}")
_STACK_NAME = re.compile(r"[A-Za-z][A-Za-z0-9-]{0,127}")
_BRACKETED = re.compile(r"\(([A-Za-z0-9]{1,255})\)")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_COUNTER = re.compile(r"\d{1,5}(?:/\d{1,5})?")
_REGION = re.compile(r"[a-z]{2}(?:-[a-z]{2,12}){1,2}-\d:")
_DIVIDER = re.compile(r"[|│\t]")
_KEY = re.compile(
    r"\b((?:Logical|Physical)ResourceId|Resource(?:Status|StatusReason|Type|Properties)"
    r"|[Ll]ogical ID|Status [Rr]eason|Status(?=:[ |]{1,9}[A-Z]{6,8}_))[:=] ?"
)
_EMPTY = frozenset({"", "-", "–", "->", "CONFIGURATION_COMPLETE", "VALIDATION_FAILED"})
_LABELS = frozenset({"CloudFormation", "INFO", "WARN", "WARNING", "ERROR", "DEBUG"})
_WHEN = "\0"  # stands where a time was
_HEAD = 40  # words within which a row shows its status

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
_FIELDS = {heading: field for field, headings in _HEADINGS.items() for heading in headings}


@dataclass(slots=True)
class Row:
    logical_id: str
    status: str
    reason: str = ""
    kind: str = ""
    when: Moment | None = None
    stack: str = ""
    physical_id: str = ""
    properties: str = ""


def cells_of(line: str) -> list[str]:
    cells = (cell.strip().strip("`*") for cell in _DIVIDER.split(line.strip(" ").strip("|│")))
    return ["" if cell == "None" else cell for cell in cells]


def field_of(heading: str) -> str:
    return _FIELDS.get(re.sub(r"[^a-z]", "", heading.lower()), "")


def header_of(line: str) -> list[str]:
    """The field of each column ("" for one of no use), or nothing if the line is no header."""
    fields = list(map(field_of, cells_of(line)))
    return fields if {"logical_id", "status"} <= set(fields) else []


def read_row(line: str, header: list[str], day: str) -> Row | None:
    if row := _by_keys(line, day):
        return row
    cells = cells_of(line)
    fields = dict(zip(header, cells, strict=True)) if len(cells) == len(header) else {}
    return row_of(fields, day) or _by_shape(cells, day)


def opens_row(line: str) -> bool:
    """Whether the line begins with a time, which the console may put after the operation's id."""
    line = line.lstrip("| \t")
    if operation := _UUID.match(line):
        line = line[operation.end() :].lstrip()
    return bool(TIME.match(line))


def is_operation_id(line: str) -> bool:
    return bool(_UUID.fullmatch(line.strip()))


def reason_of(words: list[str]) -> str:
    start = next((index for index, word in enumerate(words) if word not in _EMPTY), len(words))
    end = len(words)
    while end > start and words[end - 1] in ("-", "–"):
        end -= 1
    reason = " ".join(words[start:end])
    return reason[1:-1] if len(reason) > 1 and reason[0] == reason[-1] == '"' else reason


def row_of(cells: dict[str, str], day: str) -> Row | None:
    """The row in cells whose fields are known."""
    fields = {field: "" if cell in _EMPTY else cell for field, cell in cells.items() if field}
    if not STATUS.fullmatch(fields.get("status", "")) or not _NAME.fullmatch(fields.get("logical_id", "")):
        return None
    time = TIME.search(fields.pop("time", ""))
    return Row(**fields, when=moment(time, day) if time else None)


def _by_keys(line: str, day: str) -> Row | None:
    """The row in a log line that names each field, as the API or the console does."""
    prefix, *parts = _KEY.split(line)
    fields = {field_of(key): value.strip(' ,"|-') for key, value in zip(parts[::2], parts[1::2], strict=True)}
    return row_of({"time": prefix} | fields, day)


def _without_properties(cells: list[str], row: Row) -> list[str]:
    """The cells less the properties, which go to the row. A divider in them must not spill them into the reason."""
    start = next((index for index, cell in enumerate(cells) if cell.startswith("{")), len(cells))
    end = max((index + 1 for index in range(start, len(cells)) if cells[index].endswith("}")), default=len(cells))
    row.properties = "|".join(cells[start:end])
    return cells[:start] + cells[end:]


def _by_shape(cells: list[str], day: str) -> Row | None:
    aside = Row("", "")
    cells = _without_properties(cells, aside)
    at = next((index for index, cell in enumerate(cells) if STATUS.fullmatch(cell)), None)
    if at is not None:
        cells = _set_aside(cells, at, aside, day)
    text = " ".join(cells)
    words = _without_times(text, aside, day)
    place = next((index for index, word in enumerate(words[:_HEAD]) if STATUS.fullmatch(word.rstrip(":"))), None)
    if place is None:
        return None
    aside.status = words[place].rstrip(":")
    before = [
        word for word in words[:place] if not (word in _EMPTY or _UUID.fullmatch(word) or _REGION.fullmatch(word))
    ]
    return _around_status(aside, before, words[place + 1 :], divided=at is not None or f"  {words[place]}" in text)


def _set_aside(cells: list[str], at: int, row: Row, day: str) -> list[str]:
    """The cells less those that say what they are wherever they stand, with a reason put last."""
    kept, last = [], []
    for index, cell in enumerate(cells):
        if time := TIME.fullmatch(cell):
            row.when = moment(time, day)
            if index < at:
                kept.append(_WHEN)
        elif cell.startswith("arn:") and " " not in cell:
            row.physical_id = cell
        elif index > at + 1 and _TYPE.fullmatch(cell):
            row.kind = cell
        elif 0 < index < at and " " in cell and not TIME.search(cell) and _NAME.fullmatch(cells[index - 1]):
            last.append(cell)
        else:
            kept.append(cell)
    if at > 1 and _STACK_NAME.fullmatch(cells[0]) and (_COUNTER.fullmatch(cells[1]) or TIME.fullmatch(cells[1])):
        row.stack = cells[0]
    return kept + last


def _without_times(text: str, row: Row, day: str) -> list[str]:
    """The words, with a mark for each time before the status. The last is the event's; others are a CI system's."""
    status = STATUS.search(text)
    head, tail = (text[: status.start()], text[status.start() :]) if status else ("", "")
    for time in TIME.finditer(head):
        row.when = moment(time, day) if row.when is None or _WHEN not in head else row.when
    return (TIME.sub(f" {_WHEN} ", head) + tail).split()


def _around_status(row: Row, before: list[str], after: list[str], divided: bool) -> Row | None:
    after = reason_of(after).split()
    if before and _TYPE.fullmatch(before[-1].strip("()")):
        row.kind = before.pop().strip("()")
    elif after and _TYPE.fullmatch(after[0]):
        row.kind, after = after[0], reason_of(after[1:]).split()
        if before[-2:-1] != [_WHEN] and len(before) > 1:
            before = []  # a log's prefix
    if not _take_name(row, before, after):
        return None
    if after and _TYPE.fullmatch(kind := after[0].strip("()")):
        row.kind = kind
        del after[0]
    if not (divided or row.kind or before in ([], [_WHEN])) or after[:1] == ["state"]:
        return None  # a sentence that mentions a status
    _take_reason(row, after)
    return row if divided or row.kind or row.when else None


def _take_reason(row: Row, after: list[str]) -> None:
    """Set the row's reason. Some tools put the type after it, or the date before it."""
    if after and not row.kind and after[-1] == STACK_TYPE:
        row.kind = after.pop()
    row.reason = reason_of(after)
    if (time := TIME.match(row.reason)) and time["date"]:
        row.when, row.reason = moment(time), row.reason[time.end() :].strip()


def _take_name(row: Row, before: list[str], after: list[str]) -> bool:
    """Whether a logical id was found and set. It stands just before the status and the type, or else just after."""
    last = before[-1] if before else ""
    kind, _, name = last.rstrip(":").partition("/")
    if name and _TYPE.fullmatch(kind):
        row.kind, row.logical_id = kind, name
        before.clear()
    elif _NAME.fullmatch(last) and last not in _LABELS and not _COUNTER.fullmatch(last):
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
    """The logical id that CDK prints in brackets after a construct's path."""
    for index, word in enumerate(words[:5]):
        if (found := _BRACKETED.fullmatch(word)) and (index == 1 or (index and "/" in words[index - 1])):
            del words[: index + 1]
            return found[1]
    return words.pop(0) if _NAME.fullmatch(words[0]) else ""
