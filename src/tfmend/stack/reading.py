"""Bytes to a history, whichever form they have."""

from tfmend.errors import TfmendError
from tfmend.stack.api import read_api_output
from tfmend.stack.events import HOW_TO_SAVE, History, region_in
from tfmend.stack.paste import read_paste
from tfmend.text import decode, printable, shorten


def read_history(data: bytes, source: str, stack_name: str | None = None) -> History:
    text = decode(data).strip()
    if not text:
        raise TfmendError(source, "it is empty", HOW_TO_SAVE)
    read = read_api_output if text[0] in "{[" else read_paste
    history = read(text, source, stack_name)
    words = [history.name or "", history.stack_id, region_in(history.stack_id)]
    for word in (*words, *(event.logical_id for event in history.events)):
        # Quoting stops a shell, but the AWS CLI itself would read these as an option or as a file to load.
        if word.startswith("-") or "://" in word or not word.isprintable():
            problem = f"'{printable(shorten(word, 60))}' cannot name a stack or a resource"
            raise TfmendError(source, problem, HOW_TO_SAVE)
    return history
