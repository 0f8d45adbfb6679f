"""tfmend's own HCL reader, held to python-hcl2's reading of every recorded and example configuration."""

import hcl2
import pytest
from lark import Tree

from tests.support import ROOT
from tfmend.read.config.resource_block import KEYWORD
from tfmend.read.config.syntax import blocks_in

FILES = sorted(
    path.relative_to(ROOT).as_posix()
    for folder in ("fixtures", "examples")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".tf", ".tofu") and ".terraform" not in path.parts
)


def our_shape(body):
    listed = body.arguments.get(KEYWORD)
    return list(body.arguments), listed and list(listed.items), [(name, our_shape(each)) for name, each in body.blocks]


def their_shape(body, text):
    values = {source(parts(each)[0], text): parts(each)[-1] for each in parts(body, "attribute")}
    items = [source(each, text) for each in parts(parts(values[KEYWORD], "tuple")[0])] if KEYWORD in values else None
    # tfmend files a dynamic block under the type that it makes.
    nested = [(labels[1] if labels[0] == "dynamic" else labels[0], shape) for labels, shape in their_blocks(body, text)]
    return list(values), items, nested


def their_blocks(body, text):
    for block in parts(body, "block"):
        *labels, inner = parts(block)
        yield tuple(source(each, text).strip('"') for each in labels), their_shape(inner, text)


def parts(tree, kind=None):
    found = (each for each in tree.children if isinstance(each, Tree) and each.data != "new_line_or_comment")
    return [each for each in found if kind in (None, each.data)]


def source(tree, text):
    return text[tree.meta.start_pos : tree.meta.end_pos]


@pytest.mark.parametrize("name", FILES)
def test_both_readers_find_the_same_blocks_arguments_and_triggers(name):
    text = (ROOT / name).read_text(encoding="utf-8")
    (body,) = parts(hcl2.parses_to_tree(text))

    ours = [(block.labels, our_shape(block.parse())) for block in blocks_in(name, text)]

    assert ours == list(their_blocks(body, text))


def test_there_are_triggers_to_compare_in_both_folders():
    with_triggers = (name for name in FILES if KEYWORD in (ROOT / name).read_text(encoding="utf-8"))
    assert {name.partition("/")[0] for name in with_triggers} == {"fixtures", "examples"}
