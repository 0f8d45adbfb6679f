"""Reading the AWS CLI's YAML, text and table output into the pages that its JSON output would have had."""

import re
from itertools import pairwise

import yaml  # type: ignore[import-untyped, unused-ignore]

from tfmend.errors import TfmendError
from tfmend.stack.columns import STATUS
from tfmend.stack.events import HOW_TO_SAVE

_YAML = re.compile(r"^[ -]{0,8}LogicalResourceId: ", re.MULTILINE)
_YAML_START = re.compile(r"^(?:StackEvents:|OperationEvents:| {0,8}- \w{1,40}:)", re.MULTILINE)
_TEXT_ROW = re.compile(r"^STACKEVENTS\t", re.MULTILINE)
_TEXT_TOKEN = re.compile(r"^NEXTTOKEN\t.*", re.MULTILINE)
_LOGICAL_ID = re.compile(r"(?!(?:FAIL|WARN|None)$)[A-Za-z0-9]+")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # builds only strings, lists and dicts
_MAX_DEPTH = 50
_NEEDED = frozenset({"Timestamp", "StackId", "LogicalResourceId", "ResourceStatus"})


def pages_in(text: str, source: str) -> list[object]:
    """The pages of events in the text, for `read_pages`. Empty if the text is not YAML, text or table output."""
    if _YAML.search(text) and (start := _YAML_START.search(text)):
        return _yaml_pages(text[start.start() :], source)
    rows = _TEXT_ROW.split(_TEXT_TOKEN.sub("", text))[1:]
    events = [_text_event(row, number, source) for number, row in enumerate(rows, 1)] or _table_events(text, source)
    return [{"StackEvents": events, "NextToken": "NEXTTOKEN\t" in text or " NextToken " in text}] if events else []


def _yaml_pages(text: str, source: str) -> list[object]:
    try:
        depth = 0
        for event in yaml.parse(text, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            # Deep nesting would overflow the loader's stack, and aliases can make a small file expand without end.
            if depth > _MAX_DEPTH or isinstance(event, yaml.AliasEvent):
                raise TfmendError(source, "it nests too deeply, or has aliases, to be stack events", HOW_TO_SAVE)
        documents = list(yaml.load_all(text, _LOADER))
    except (yaml.YAMLError, UnicodeError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1} of the events" if mark else ""
        raise TfmendError(source, f"it is cut or damaged{place}", HOW_TO_SAVE) from None
    return [page for document in documents for page in (document if _is_stream(document) else [document])]


def _is_stream(document: object) -> bool:
    """Whether the document is a list of pages, as --output yaml-stream prints."""
    return isinstance(document, list) and all(isinstance(page, dict) and "StackEvents" in page for page in document)


def _text_event(row: str, number: int, source: str) -> dict[str, str]:
    """The event in one row of --output text.

    That format has no header. Its columns are in the alphabetical order of their names, and a column that no event has
    is left out. So the last four are known by their place, and the others by where the status stands.
    """
    cells = [cell.strip() for cell in row.split("\t")]
    status = next((index for index, cell in enumerate(cells[:-4]) if STATUS.fullmatch(cell)), 0)
    ids = [index for index in range(1, status) if cells[index] == cells[-2] or _LOGICAL_ID.fullmatch(cells[index])]
    if not ids:
        raise TfmendError(source, f"it is cut or damaged at event {number}", HOW_TO_SAVE)
    between = cells[ids[0] + 1 : status]
    properties = next((index for index, cell in enumerate(between) if cell.startswith("{")), len(between))
    return {
        "LogicalResourceId": cells[ids[0]],
        "PhysicalResourceId": next(filter(None, reversed(between[:properties])), ""),
        "ResourceProperties": " ".join(between[properties:]),
        "ResourceStatus": cells[status],
        "ResourceStatusReason": " ".join(cells[status + 1 : -4]),
        "ResourceType": cells[-4],
        "StackId": cells[-3],
        "StackName": cells[-2],
        "Timestamp": cells[-1].partition("\n")[0].strip(),
    }


def _table_events(text: str, source: str) -> list[dict[str, str]]:
    """The events of --output table. Each has one line or, if that would be too wide, a line for each field."""
    lines = [line.strip() for line in text.splitlines() if line.lstrip().startswith("||")]
    for index, line in enumerate(lines):
        if {cell.strip() for cell in line.split("|")} >= _NEEDED:
            return _wide_events(line, lines[index + 1 :], source)
    events: list[dict[str, str]] = []
    for line in lines:
        key, _, value = (part.strip() for part in line.strip("|").partition("|"))
        if key == "StackEvents" or key in (events[-1] if events else (key,)):
            events.append({})
        if value:
            events[-1][key] = value
    return [event for event in events if event] if any(event.keys() >= _NEEDED for event in events) else []


def _wide_events(header: str, lines: list[str], source: str) -> list[dict[str, str]]:
    """The events of a table with a line for each. A cell may contain `|`, so cells are cut where the header's are."""
    spans = list(pairwise(index for index, letter in enumerate(header) if letter == "|"))[:64]
    events = []
    for number, line in enumerate(lines, 1):
        if any(line[end : end + 1] != "|" for _, end in spans):
            raise TfmendError(source, f"it is cut or damaged at row {number} of the table", HOW_TO_SAVE)
        cells = {header[start + 1 : end].strip(): line[start + 1 : end].strip() for start, end in spans}
        events.append({key: value for key, value in cells.items() if value != "None"})
    return events
