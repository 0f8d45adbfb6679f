"""Every spelling that the engines accept. tests/e2e/test_readers.py shows on real engines that they do."""

import json
import sys

import pytest

from tests.read.test_config import config_of, resource, trigger_names
from tfmend.read.address import Address, parse_address
from tfmend.read.config.parsing import UnreadableError
from tfmend.read.config.references import parse_endpoint, parse_reference
from tfmend.read.config.resource_block import Index, Reference

D = parse_address("a.d")
NAMES = ["module", "data", "resource", "for", "in", "true", "null", "_", "a--", "größe", "सर्वर", "e\u0301", "a·b", "℘"]
VALUES = [
    '"a${\n  1 + 1\n}"',
    '"%{~ if true\n~}x%{ endif }"',
    '"${ /* } */ "}" # }\n}$${ %%{ \\" 🤷"',
    "<<सर्वर\n  }\n सर्वर\n",
    "<<-A\n${<<A\n}\nA\n}\n${[for x in [] :\nA\n]}\n$${\nA\n",
    "provider::a::f([1]...).0.*.b[*]",
    "{ for = 1, (a) : 2\n in = -1.5e-3 }",
    "a.* ? !b /* \n */ : c >= 1 && d",
]


def block_of(tmp_path, body, override=None):
    files = {"main.tf": f'resource "a" "d" {{\n{body}\n}}'}
    if override:
        files["override.tf"] = f'resource "a" "d" {{\n{override}\n}}'
    return config_of(tmp_path, files).block(D)


@pytest.mark.parametrize(
    ("source", "plain"),
    [
        ("resource.a.t", "a.t"),
        ("resource.a.t[0].id", "a.t[0].id"),
        ("a . t [ # ] why\n each.key // \n ] . id", "a.t[each.key].id"),
        ("(a.t)[(count.index)]", "a.t[count.index]"),
        ('a.t["${each.key}"]', "a.t[each.key]"),
        ("a.t[1.0].b[1e1]", "a.t[1].b[10]"),
        ("a.t[<<K\nx\nK\n]", r'a.t["x\n"]'),
        ('a.t["$${"].b["%%{"]', r'a.t["\u0024{"].b["\u0025{"]'),
        ("a.t.tags[true]", 'a.t.tags["true"]'),
        ("${ resource.a.t }", "a.t"),
    ],
)
def test_spellings_of_one_reference(source, plain):
    assert parse_reference(source) == parse_reference(plain)


def test_the_resource_prefix_is_taken_off_once():
    assert parse_reference('resource.resource.t[each.key].a["$${b}"].c') == Reference(
        "resource", "t", Index.OWN_KEY, ("a", "${b}", "c"), (False, True)
    )


@pytest.mark.parametrize(
    "source", ["a.t[-1]", "a", "a[0]", "a.t[*]", "a.t[var.x]", 'a.t["x${each.key}"]', "f(a.t)", '"a.t"']
)
def test_what_is_no_reference(source):
    with pytest.raises(ValueError, match="not a reference"):
        parse_reference(source)


@pytest.mark.parametrize(
    "source", ["", "a /* hunter2 */ .t", "a.t)\nb = (1", "(" * 5000 + "a.t" + ")" * 5000], ids=range(4)
)
def test_what_python_hcl2_refuses_is_unreadable_and_is_not_quoted(source):
    with pytest.raises(UnreadableError) as raised:
        parse_reference(source)
    assert "hunter2" not in str(raised.value)


def test_references_of_the_same_shape_keep_their_own_names_and_keys():
    found = [parse_reference(source)[:3] for source in ("a.one[12]", "b.två[34]", 'a.t["é\\n"]', 'a.t["1\\t"]')]
    assert found == [("a", "one", 12), ("b", "två", 34), ("a", "t", "é\n"), ("a", "t", "1\t")]


@pytest.mark.parametrize(
    ("source", "address"),
    [
        ("a.größe", "a.größe"),
        ("resource.a.t[ 0 ]", "a.t[0]"),
        ('module.m["\\u0061"].a.t', 'module.m["a"].a.t'),
        ("module . m[1]", "module.m[1]"),
    ],
)
def test_an_address_in_a_moved_block(source, address):
    assert parse_endpoint(source) == address


@pytest.mark.parametrize("name", NAMES)
def test_a_name_in_every_place(name, tmp_path):
    text = f"resource a {name} {{\n{name} = <<{name}\n}}\n{name}\nlifecycle {{ replace_triggered_by = [a.{name}] }}\n}}"
    config = config_of(tmp_path, {"main.tf": f'module "{name}" {{ source = "./m" }}', "m/main.tf": text})
    address = parse_address(f"module.{name}[0].a.{name}")

    assert address == Address(f"module.{name}[0]", "a", name)
    assert (trigger_names(config, str(address)), config.block(address).arguments) == ([name], {name, "lifecycle"})


def test_every_character_of_an_identifier_is_one_of_a_name():
    joiners = "\u200c\u200d"  # newer Pythons take them, and the engines do not
    characters = [each for each in map(chr, range(sys.maxunicode + 1)) if each not in joiners]
    for name in ["a" + "".join(each for each in characters if f"a{each}".isidentifier())] + [
        each for each in characters[:0x3100] if each.isidentifier()
    ]:
        assert parse_address(f"a.{name}").name == name


@pytest.mark.parametrize("value", VALUES)
def test_no_expression_hides_the_rest_of_its_block(value, tmp_path):
    block = block_of(tmp_path, f"x = {value}\nlifecycle {{ replace_triggered_by = [a.t] }}\ny = 1")

    assert (block.arguments, block.triggers) == ({"x", "y", "lifecycle"}, (Reference("a", "t", None, ()),))
    assert block.trigger_location.line == 3 + value.count("\n")


@pytest.mark.parametrize(
    "body", ["x =", "x = 1 +", "x = = 1", "x = 1 y = 2", "x = (1", "x = 1]", "x", "b {" * 500 + "}" * 500], ids=range(8)
)
def test_a_broken_block_spoils_only_itself(body, tmp_path):
    config = config_of(tmp_path, {"main.tf": resource("d").replace("{", f"{{\n{body}", 1) + resource("e")})
    assert (config.may_have_unread_triggers(D), trigger_names(config, "a.e")) == (True, ["t"])


def test_stray_text_does_not_make_the_next_block_vanish(tmp_path):
    assert config_of(tmp_path, {"main.tf": "stray\n" + resource("d")}).may_have_unread_triggers(D)


@pytest.mark.parametrize("source", ['"./${local.name}"', "var.path", '"./%{if true}m%{endif}"'])
def test_a_computed_source_is_looked_up_or_unread(source, tmp_path):
    files = {"main.tf": f'module "m" {{ source = {source} }}', "m/main.tf": resource("d")}
    assert config_of(tmp_path, files).may_have_unread_triggers(parse_address("module.m.a.d"))

    files[".terraform/modules/modules.json"] = json.dumps({"Modules": [{"Key": "m", "Dir": "m"}]})
    assert trigger_names(config_of(tmp_path, files), "module.m.a.d") == ["t"]


def test_a_linked_module_calls_its_real_neighbour(tmp_path):
    (tmp_path / "m").symlink_to("far/m")
    files = {
        "main.tf": r'module "m" { source = ".\\m" }',
        "far/m/main.tf": 'module "n" { source = "../n" }',
        "far/n/#1.tf": resource("d"),
        "n/main.tf": resource("d", "a.wrong"),
    }
    assert trigger_names(config_of(tmp_path, files), "module.m.module.n.a.d") == ["t"]


@pytest.mark.parametrize(
    ("own", "override", "ignored", "partly"),
    [
        ("[]", None, set(), set()),
        ('[a, "b", tags["x"], "disk[0].size", a.inner]', None, {"a", "b"}, {"tags", "disk"}),
        ("all", None, {"*"}, set()),
        ("[a, tags.x]", "[b]", {"b"}, set()),
        ("[a]", "[]", {"a"}, set()),
        ("[a]", "all", {"*"}, set()),
        ("all", "[a]", {"*"}, set()),
    ],
)
def test_ignore_changes(own, override, ignored, partly, tmp_path):
    block = block_of(tmp_path, *(each and f"lifecycle {{ ignore_changes = {each} }}" for each in (own, override)))
    assert (block.ignored, block.partly_ignored) == (ignored, partly)


def test_arguments_are_what_the_block_sets(tmp_path):
    body = 'a = 1\nb = null\nc = 1\ndisk { size = 1 }\ndynamic "rule" {\ncontent { port = 1 }\n}\n_ { provider = 1 }'
    assert block_of(tmp_path, body, "c = null\ne = 1").arguments == {"a", "disk", "rule", "provider", "e"}


def test_a_null_in_an_override_leaves_a_nested_block(tmp_path):
    assert block_of(tmp_path, "connection { host = 1 }", "connection = null").arguments == {"connection"}


@pytest.mark.parametrize(("written", "ignored", "partly"), [("all", {"*"}, set()), (["a", 'm["k"]'], {"a"}, {"m"})])
def test_the_same_in_json_syntax(written, ignored, partly, tmp_path):
    body = {
        "//": "a comment",
        "a": 1,
        "b": None,
        "dynamic": [{"rule": {"content": {"port": 1}}}],
        "lifecycle": [{"ignore_changes": written, "replace_triggered_by": ["resource.a.t /* why */"]}],
    }
    block = config_of(tmp_path, {"x.tf.json": json.dumps({"resource": {"a": {"d": body}}})}).block(D)

    assert (block.arguments, block.ignored, block.partly_ignored) == ({"a", "rule", "lifecycle"}, ignored, partly)
    assert block.triggers == (Reference("a", "t", None, ()),)
