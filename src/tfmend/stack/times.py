"""Times as consoles and deployment tools print them."""

import re
from dataclasses import dataclass
from datetime import datetime

from tfmend.stack.events import parse_time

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
