"""The values of --format and of the --fail-on of `check`."""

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
