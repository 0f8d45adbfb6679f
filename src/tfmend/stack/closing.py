"""The message with which a deployment tool ends. It often has what the rows lack."""

import re
from dataclasses import dataclass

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
