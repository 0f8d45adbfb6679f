"""Reading a file's blocks into the same records, whether the file is in HCL or in Terraform's JSON syntax."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from tfmend.read.config.scanner import NEWLINE, Assignment, outline, statements, tokens

MAX_BLOCK_NESTING = 100

# In JSON a nested block looks like a map, and only a provider's schema tells them apart. So only these names are read
# as nested blocks. The numbers here and in _JSON_TOP_LEVEL say how many labels a block has.
_JSON_BLOCKS = {"lifecycle": 0, "_": 0, "provisioner": 1, "dynamic": 1}
_JSON_COMMENT = "//"
_JSON_TOP_LEVEL = {
    **dict.fromkeys(("resource", "data", "ephemeral", "action"), 2),
    **dict.fromkeys(("module", "variable", "output", "provider"), 1),
    **dict.fromkeys(("locals", "terraform", "language", "moved"), 0),
}
DIRECTIVE = "tfmend:"
"""Begins a comment that is addressed to tfmend, such as `# tfmend: ignore RULE`."""


class Argument(NamedTuple):
    """An argument's value as unparsed source, which is JSON if `is_json` and otherwise HCL."""

    line: int
    source: str
    items: tuple[str, ...] | None = None
    """The source of each item, when the value is a list."""
    is_json: bool = False


class Body(NamedTuple):
    """The arguments and the nested blocks of a block. A `dynamic "x"` block is listed as a block `x`."""

    arguments: dict[str, Argument]
    blocks: list[tuple[str, "Body"]]

    def nested(self, name: str) -> list["Body"]:
        return [inner for inner_name, inner in self.blocks if inner_name == name]

    @property
    def lifecycle(self) -> "Body":
        """All the `lifecycle` blocks merged into one. If two set the same argument, the later wins."""
        return Body({name: value for block in self.nested("lifecycle") for name, value in block.arguments.items()}, [])


class Block(NamedTuple):
    """A top-level block. In HCL its body is not parsed until `parse` is called."""

    labels: tuple[str, ...]
    line: int
    text: str
    """The body as text, which is much quicker to search than to parse."""
    json_body: Body | None = None
    heading: str = ""
    """The comment lines right above the block. They are collected only in a file that holds a DIRECTIVE."""

    def parse(self) -> Body | None:
        """The block's body. None if it cannot be parsed."""
        return self.json_body or _parse_hcl(self.text, self.line)


def blocks_in(file_name: str, text: str) -> list[Block]:
    """A file's top-level blocks. Raises ValueError (for HCL, UnbalancedError) if the file is malformed."""
    if file_name.endswith(".json"):
        return list(_json_blocks(text))
    lines = text.split("\n") if DIRECTIVE in text else []
    return [
        Block(block.labels, block.line, block.text, heading=_comments_above(lines, block.line))
        for block in outline(text)
    ]


def _comments_above(lines: list[str], line: int) -> str:
    above = (lines[index].strip() for index in range(line - 2, -1, -1)) if lines else ()
    return "\n".join(takewhile(lambda text: text.startswith(("#", "//", "/*")), above))


def _parse_hcl(body: str, first_line: int) -> Body | None:
    try:
        return _hcl_body(body, first_line, MAX_BLOCK_NESTING)
    except ValueError:
        return None


def _hcl_body(text: str, line: int, depth_left: int) -> Body:
    if not depth_left:
        raise ValueError("nested too deeply")
    body = Body({}, [])
    for statement in statements(text[1:-1], line):
        if isinstance(statement, Assignment):
            body.arguments[statement.name] = Argument(statement.line, statement.source, _items(statement.source))
        else:
            _add_block(body, statement.labels, _hcl_body(statement.text, statement.line, depth_left - 1))
    return body


def _add_block(body: Body, labels: tuple[str, ...], inner: Body) -> None:
    # The special block `_` holds a provider's arguments that are named like meta-arguments, such as `count`.
    if labels[0] == "_":
        body.arguments.update(inner.arguments | body.arguments)
        body.blocks.extend(inner.blocks)
    else:
        body.blocks.append((labels[-1] if labels[0] == "dynamic" else labels[0], inner))


def _items(source: str) -> tuple[str, ...] | None:
    """The source of each item of a list literal. None for any other expression."""
    if source[0] != "[" or next(tokens(source))[1] != source:
        return None
    inner = source[1:-1]
    spans: list[list[int]] = [[]]
    for start, token in tokens(inner):
        if token == ",":
            spans.append([])
        elif token != NEWLINE:
            spans[-1] += start, start + len(token)
    return tuple(inner[span[0] : span[-1]] for span in spans if span)


def _objects(value: Any) -> list[dict[str, Any]]:
    """The JSON objects in a value. JSON syntax allows a list of objects wherever it allows a single object."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def _json_blocks(text: str) -> Iterator[Block]:
    # JSON may repeat a key, and each repeat is another block.
    document = json.loads(text, object_pairs_hook=_merge_repeats)
    lines = _key_lines(text)

    def descend(labels: tuple[str, ...], value: Any, depth: int, line: int) -> Iterator[Block]:
        for item in _objects(value):
            if depth == 0:
                body = _json_body(item, lines, line)
                yield Block(labels, line, json.dumps(item), body)
                continue
            for label, inner in item.items():
                yield from descend((*labels, label), inner, depth - 1, _line_of(lines, label, line))

    for top in _objects(document):
        for kind, depth in _JSON_TOP_LEVEL.items():
            yield from descend((kind,), top.get(kind), depth, _line_of(lines, kind, 1))


def _merge_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for key, value in pairs:
        merged[key] = [*_objects(merged[key]), *_objects(value)] if key in merged else value
    return merged


def _key_lines(text: str) -> dict[str, list[int]]:
    """The lines on which each JSON key appears, since Python's JSON parser keeps no positions."""
    lines: dict[str, list[int]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        for key in re.findall(r'"([^"\\]++)"\s*+:', line):
            lines.setdefault(key, []).append(number)
    return lines


def _line_of(lines: dict[str, list[int]], key: str, start: int) -> int:
    """The first line at or after `start` that has the key, or else `start`."""
    numbers = lines.get(key, [])
    index = bisect_left(numbers, start)
    return numbers[index] if index < len(numbers) else start


def _json_body(item: dict[str, Any], lines: dict[str, list[int]], start: int) -> Body:
    body = Body({}, [])
    for name, value in item.items():
        if name in _JSON_BLOCKS:
            labelled = (
                [pair for by_label in _objects(value) for pair in by_label.items()]
                if _JSON_BLOCKS[name]
                else [(name, value)]
            )
            for label, inner in labelled:
                for nested in _objects(inner):
                    _add_block(body, (name, label), _json_body(nested, lines, start))
        elif name != _JSON_COMMENT:
            items = tuple(map(str, value)) if isinstance(value, list) else None
            body.arguments[name] = Argument(_line_of(lines, name, start), json.dumps(value), items, is_json=True)
    return body
