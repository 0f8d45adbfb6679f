"""Bytes to a history, whichever form they have."""

import re

from tfmend.errors import TfmendError
from tfmend.stack.api import json_pages, read_pages
from tfmend.stack.cli_forms import pages_in
from tfmend.stack.events import HOW_TO_SAVE, History, region_in
from tfmend.stack.paste import read_paste
from tfmend.text import decode, printable, shorten

_DECORATION = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]|^ {0,8}```\w{0,20}|^(?:> ?){1,4}|\r(?=\n)|\x00", re.MULTILINE)
_JSON_START = re.compile(r"^ {0,16}[\[{]", re.MULTILINE)


def read_history(data: bytes, source: str, stack_name: str | None = None) -> History:
    text = _DECORATION.sub("", decode(data)).replace("\u00a0", " ")
    if not text.strip():
        raise TfmendError(source, "it is empty", HOW_TO_SAVE)
    return checked(_read(text, source, stack_name), source)


def _read(text: str, source: str, stack_name: str | None) -> History:
    if '"ResourceStatus":' in text and (start := _JSON_START.search(text)):
        above = "\n" * text.count("\n", 0, start.start())  # so that an error gives the file's line
        if "LogicalResourceId" not in text[: start.start()]:
            return read_pages(json_pages(above + text[start.start() :], source), source, stack_name)
    if pages := pages_in(text, source):
        return read_pages(pages, source, stack_name)
    if '"terraform_version"' not in text and (history := read_paste(text, source, stack_name)):
        return history
    if text.lstrip()[0] in "{[":
        return read_pages(json_pages(text, source), source, stack_name)
    raise TfmendError(source, "it is neither JSON nor YAML nor rows with a logical id and a status", HOW_TO_SAVE)


def checked(history: History, source: str) -> History:
    words = [history.name or "", history.stack_id, region_in(history.stack_id)]
    for word in (*words, *(event.logical_id for event in history.events)):
        # Quoting stops a shell, but the AWS CLI itself would read these as an option or as a file to load.
        if word.startswith("-") or "://" in word or not word.isprintable():
            problem = f"'{printable(shorten(word, 60))}' cannot name a stack or a resource"
            raise TfmendError(source, problem, HOW_TO_SAVE)
    return history
