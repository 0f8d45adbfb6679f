"""Events with a line for each field, as an SDK, Ansible or PowerShell dumps them."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from tfmend.stack.columns import Row, field_of, row_of

_PAIR = re.compile(r"""[\s{]{0,80}+["']?([A-Za-z][A-Za-z_ ]{1,40}+)["']? {0,40}+[:=](?!:)(.*)""")


def with_records(lines: Iterable[str]) -> Iterator[str | Row]:
    """A row in place of the lines of each whole record."""
    for is_pair, group in groupby(lines, lambda line: bool(_PAIR.match(line))):
        if not is_pair:
            yield from group
            continue
        for own, fields in _records(group):
            row = row_of(fields, "")
            yield from [row] if row else own


def _records(lines: Iterable[str]) -> Iterator[tuple[list[str], dict[str, str]]]:
    """Each record's lines and fields. A key that recurs starts the next record."""
    own: list[str] = []
    keys: set[str] = set()
    fields: dict[str, str] = {}
    for pair in filter(None, map(_PAIR.match, lines)):
        if pair[1] in keys:
            yield own, fields
            own, keys, fields = [], set(), {}
        own.append(pair.string)
        keys.add(pair[1])
        if field := field_of(pair[1]):
            fields[field] = pair[2].strip(" ,").removesuffix(" }").strip("\"'").replace('\\"', '"')
    yield own, fields
