"""The values of each command's --format, and of `check --fail-on`."""

from enum import StrEnum


class ReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


class TextOrJson(StrEnum):
    TEXT = "text"
    JSON = "json"


class CommandsFormat(StrEnum):
    SCRIPT = "script"
    ADDRESSES = "addresses"
    JSON = "json"
    ATLANTIS = "atlantis"


class CheckFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"
    MARKDOWN = "markdown"


class FailOn(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NEVER = "never"
