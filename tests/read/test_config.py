import json

import pytest

from tests.story import Story
from tfmend.read.address import parse_address
from tfmend.read.config.dependencies import Dependencies, node_of
from tfmend.read.config.parsing import constant
from tfmend.read.config.references import parse_reference
from tfmend.read.config.resource_block import Index, Location, Reference
from tfmend.read.values import HIDDEN
from tfmend.system.root.config import folder_config


def resource(name, trigger="a.t"):
    return f'resource "a" "{name}" {{\n  lifecycle {{\n    replace_triggered_by = [{trigger}]\n  }}\n}}\n'


def config_of(tmp_path, files, engine="tofu"):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    return folder_config(tmp_path, engine)


def trigger_names(config, address):
    return [each.name for each in config.block(parse_address(address)).triggers]


@pytest.mark.parametrize(
    ("source", "key", "path"),
    [
        ("a.t", None, ()),
        ("a.t.id", None, ("id",)),
        ("a.t[0]", 0, ()),
        ("a.t.0.id", 0, ("id",)),
        ('a.t["x.y"].tags["z"]', "x.y", ("tags", "z")),
        ("a.t[count.index].disk[1].size", Index.OWN_KEY, ("disk", 1, "size")),
        ("a.t.tags[each.key]", None, ("tags", Index.OWN_KEY)),
        ("${a.t[each.key]}", Index.OWN_KEY, ()),
    ],
)
def test_references(source, key, path):
    assert parse_reference(source)[:4] == ("a", "t", key, path)


def test_text_that_only_looks_like_a_block_is_passed_over(tmp_path):
    decoy = resource("decoy")
    text = f'/* {decoy} */\nlocals {{\n  a = <<-EOT\n{decoy}}}\n  EOT\n  b = "${{f("}}")}} $${{ \\" {{" # }}\n}}\n'
    text += "resource a real { # bare labels\n  lifecycle { replace_triggered_by = [\n a.t, # why\n a.u,\n] }\n}"
    config = config_of(tmp_path, {"main.tf": "\ufeff" + text.replace("\n", "\r\n")})

    assert config.with_triggers == {((), "a", "real")}
    assert trigger_names(config, "a.real") == ["t", "u"]
    assert config.block(parse_address("a.real")).trigger_location == Location("main.tf", text.count("\n") - 3)


def test_local_and_installed_modules(tmp_path):
    manifest = {"Modules": [{"Key": "local.remote", "Source": "acme/x/y", "Dir": ".terraform/modules/local.remote"}]}
    config = config_of(
        tmp_path,
        {
            "main.tf": 'module "local" {\n  source = "./m"\n}\nmodule "absent" {\n  source = "acme/x/z"\n}\n',
            "m/main.tf": 'module "remote" {\n  source = "acme/x/y"\n}\n',
            ".terraform/modules/modules.json": json.dumps(manifest),
            ".terraform/modules/local.remote/main.tf": resource("d"),
        },
    )
    assert trigger_names(config, 'module.local[1].module.remote["k"].a.d') == ["t"]
    assert config.may_have_unread_triggers(parse_address("module.absent.module.deeper.a.d"))
    assert not config.may_have_unread_triggers(parse_address("module.local[0].a.other"))


@pytest.mark.parametrize(("engine", "name"), [("tofu", "new"), ("terraform", "old")])
def test_a_tofu_file_stands_in_for_its_tf_file(tmp_path, engine, name):
    config = config_of(tmp_path, {"x.tf": resource("d", "a.old"), "x.tofu": resource("d", "a.new")}, engine)
    assert trigger_names(config, "a.d") == [name]


def test_an_override_changes_lifecycle_but_not_triggers(tmp_path):
    override = resource("d", "a.ignored").replace("lifecycle {", "lifecycle {\n prevent_destroy = true")
    config = config_of(tmp_path, {"main.tf": resource("d"), "a_override.tf": override})

    assert trigger_names(config, "a.d") == ["t"]
    assert config.block(parse_address("a.d")).prevent_destroy


def test_json_syntax(tmp_path):
    body = {
        "lifecycle": {"replace_triggered_by": ["a.t[count.index]"]},
        "provisioner": [{"local-exec": {"when": "destroy"}}],
    }
    text = json.dumps({"resource": [{"a": {"//": "a comment", "d": body}}]}, indent=1)
    block = config_of(tmp_path, {"x.tf.json": text}).block(parse_address("a.d"))

    assert (block.triggers, block.has_destroy_provisioner) == ((Reference("a", "t", Index.OWN_KEY, ()),), True)
    assert "replace_triggered_by" in text.splitlines()[block.trigger_location.line - 1]


@pytest.mark.parametrize("damage", ['  password = "hunter2" "x"\n', '  password = "hunter2\n'])
def test_an_unreadable_block_is_doubt_and_is_never_quoted(story, damage):
    story.resource("cloud_vm.t", ["update"], size="large").resource("cloud_vm.d", None, triggers="cloud_vm.t")
    story.blocks["cloud_vm.d"] = story.blocks["cloud_vm.d"].replace("{\n", "{\n" + damage, 1)
    found = story.updated("cloud_vm.t", size="large").report()

    assert "cloud_vm.d could not be read" in found["unchecked"][0]
    assert any("main.tf:4 could not be parsed" in note for note in found["notes"])
    assert "hunter2" not in json.dumps(found)


def test_a_trigger_that_python_hcl2_refuses_could_not_be_checked(tmp_path):
    story = Story(tmp_path)
    story.resource("cloud_vm.t", ["update"], size="large")
    story.resource("cloud_vm.d", None, triggers="cloud_vm /* why */ .t")
    found = story.updated("cloud_vm.t", size="large").report()

    assert "cloud_vm.d could not be read" in found["unchecked"][0]
    assert any("main.tf:4 could not be parsed" in note for note in found["notes"])


def test_an_ignored_path_that_python_hcl2_refuses_leaves_its_block_unparsed(tmp_path):
    text = 'resource "cloud_vm" "t" {\nlifecycle {\nignore_changes = [tags\n.a]\n}\n}\n'
    config = config_of(tmp_path, {"main.tf": text})

    assert config.block(parse_address("cloud_vm.t")) is None
    assert config.modules[()].unparsed_blocks == {Location("main.tf", 1)}


def test_a_move_that_python_hcl2_refuses_could_not_be_checked(tmp_path):
    story = Story(tmp_path)
    story.blocks["moved"] = "moved {\n  from = cloud_vm /* why */ .old\n  to = cloud_vm.t\n}\n"
    story.resource("cloud_vm.t", ["update"], size="large")
    found = story.updated("cloud_vm.t", size="large").report()

    assert found["unchecked"] == ["In the configuration, the block at main.tf:1 could not be parsed."]


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ('{ a = [1, -2.5, "x\\n", true, null], "b c" : (3) }', {"a": [1, -2.5, "x\n", True, None], "b c": 3}),
        ('[\n  "a", # why\n]', ["a"]),
        ('"plain"', "plain"),
        ("{ größe = 1e3, for = <<-A\n  x\n  A\n}", {"größe": 1000, "for": "x\n"}),
        ("{ (name) = 1 }", HIDDEN),
        ("name", HIDDEN),
        ("1 + 2", HIDDEN),
        ('"$${x}"', HIDDEN),
        ("[1, oops", HIDDEN),
    ],
)
def test_constants(source, value):
    assert constant(source) == value


@pytest.mark.parametrize(("written", "is_so"), [("true", True), ('"true"', True), ("false", False), ('"false"', False)])
def test_ephemeral_may_be_quoted(tmp_path, written, is_so):
    config = config_of(tmp_path, {"main.tf": f'variable "key" {{\n  ephemeral = {written}\n}}\n'})
    assert config.modules[()].is_ephemeral("key") is is_so


def test_what_an_argument_uses_comes_in_the_order_in_which_it_is_written(tmp_path):
    names = "gcadhbfe"
    uses = f'resource "a" "user" {{\n  x = [{", ".join(f"a.{each}.id" for each in names)}]\n}}\n'
    config = config_of(tmp_path, {"main.tf": uses + "".join(map(resource, names))})
    used = Dependencies(config.modules).used_by(node_of(parse_address("a.user")), ["x"])
    assert [each.block for each in used] == [f"a.{each}" for each in names]
