"""The two syntaxes of a block's body, HCL and JSON, behind one small record."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from hcl2.parser import parser
from lark.exceptions import LarkError

from tfmend.evidence.config.outline import outline


class Argument(NamedTuple):
    line: int
    source: str
    items: tuple[str, ...] | None = None
    """The source of each item, when the value is a list."""


class Body(NamedTuple):
    arguments: dict[str, Argument]
    blocks: list[tuple[str, "Body"]]


class Block(NamedTuple):
    labels: tuple[str, ...]
    line: int
    text: str
    """To search before paying for a parse."""
    json_body: Body | None = None

    def parse(self) -> Body | None:
        return self.json_body or _parse_hcl(self.text, self.line)


def blocks_in(file_name: str, text: str) -> list[Block]:
    """Raises UnbalancedError for HCL, and ValueError for JSON, that has no outline."""
    if file_name.endswith(".json"):
        return list(_json_blocks(text))
    return [Block(piece.labels, piece.line, piece.text) for piece in outline(text)]


def _parse_hcl(body: str, first_line: int) -> Body | None:
    text = f"block {body}\n"
    try:
        block = next(_children(parser().parse(text).children[0], "block"))
        return _hcl_body(block, text, first_line - 1)
    except (LarkError, RecursionError):  # its message quotes the source, which may hold a secret
        return None


def _children(tree: Any, *kinds: str) -> Iterator[Any]:
    return (child for child in tree.children if getattr(child, "data", None) in kinds)


def _hcl_body(block: Any, text: str, line_offset: int) -> Body:
    def source(tree: Any) -> str:
        return text[tree.meta.start_pos : tree.meta.end_pos].strip()

    body = Body({}, [])
    for child in _children(next(_children(block, "body")), "attribute", "block"):
        name = source(child.children[0])
        if child.data == "block":
            if name == "dynamic":
                name = source(child.children[1]).strip('"')
            body.blocks.append((name, _hcl_body(child, text, line_offset)))
            continue
        value = child.children[-1]
        items = None
        for listed in _children(value, "tuple"):
            parts = (part for part in listed.children if getattr(part, "data", "") not in ("", "new_line_or_comment"))
            items = tuple(map(source, parts))
        body.arguments[name] = Argument(child.meta.line + line_offset, source(value), items)
    return body


def _objects(value: Any) -> list[dict[str, Any]]:
    """JSON syntax allows a list of objects wherever it allows an object."""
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
        for kind, depth in (("resource", 2), ("module", 1), ("variable", 1)):
            yield from descend((kind,), top.get(kind), depth, _line_of(lines, kind, 1))


def _merge_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for key, value in pairs:
        merged[key] = [*_objects(merged[key]), *_objects(value)] if key in merged else value
    return merged


def _key_lines(text: str) -> dict[str, list[int]]:
    lines: dict[str, list[int]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        for key in re.findall(r'"([\w-]++)"\s*+:', line):
            lines.setdefault(key, []).append(number)
    return lines


def _line_of(lines: dict[str, list[int]], key: str, start: int) -> int:
    return next((line for line in lines.get(key, ()) if line >= start), start)


def _json_body(item: dict[str, Any], lines: dict[str, list[int]], start: int) -> Body:
    body = Body({}, [])
    for name, value in item.items():
        if name in ("lifecycle", "provisioner"):
            inner = _objects(value)
            if name == "provisioner":
                inner = [each for typed in inner for settings in typed.values() for each in _objects(settings)]
            body.blocks.extend((name, _json_body(each, lines, start)) for each in inner)
        else:
            items = tuple(map(str, value)) if isinstance(value, list) else None
            body.arguments[name] = Argument(_line_of(lines, name, start), json.dumps(value), items)
    return body
