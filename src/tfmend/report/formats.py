"""The values of --format."""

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
