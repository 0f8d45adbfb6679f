"""Where each rule speaks, and where it must not. tests/e2e/test_check.py holds them to the engines."""

import pytest

from tests.check.support import FIRST, block, brief, call, findings, write
from tfmend.check.command import check_root

CLOCK = block("time_rotating.clock", "rotation_days = 1")
ROTATED = CLOCK + block("key", watches="time_rotating.clock")
NEVER, PERHAPS_NEVER = ["error never-fires"], ["warning never-fires"]
SOURCE = block("t", "input = var.release")


def requiring(constraint):
    return f'terraform {{\nrequired_version = "{constraint}"\n}}\n'


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, NEVER),
        ({"v.tf": requiring(">= 1.12")}, NEVER),
        ({".terraform-version": "1.15.5", "x.tofu": ""}, NEVER),
        ({".opentofu-version": "1.11.5\n"}, NEVER),
        ({".opentofu-version": "1.12.0\n"}, []),
        ({".tool-versions": "python 3.11.0\nopentofu 1.12.6\n"}, []),
        ({"mise.toml": '[tools]\nopentofu = "1.12"\n'}, []),
        ({"mise.toml": '[tools]\nopentofu = { version = "1.12.0" }\n[tasks]\nterraform = "tofu"\n'}, []),
        ({".mise.toml": '[tools]\n"aqua:opentofu/opentofu" = ["1.12.0", "1.9.1"]\n'}, []),
        ({"mise.toml": "[tools", ".tool-versions": "# opentofu 1.12.6\n"}, NEVER),
        ({"v.tf": 'language {\ncompatible_with { opentofu = ">= 1.12" }\n}\n'}, []),
        ({"v.tofu.json": {"language": {}}}, []),
        ({"v.tofu": "language {}\n", ".terraform-version": "1.15.5"}, NEVER),
        ({".tool-versions": "terraform 1.15.5\nopentofu 1.12.6\n"}, PERHAPS_NEVER),
        ({".opentofu-version": "latest"}, PERHAPS_NEVER),
        ({"v.tofu": requiring(">= 1.6, != 1.12.1, < 2.0")}, PERHAPS_NEVER),
        ({"v.tofu": requiring("~> 1.12.0")}, []),
        ({"v.tofu": requiring(">= 1.12") + requiring(">= 1.6"), "override.tofu": "terraform {}\n"}, []),
        ({"v.tofu": requiring(">= 1.12"), "override.tofu": requiring(">= 1.6")}, PERHAPS_NEVER),
    ],
)
def test_a_rotation_follows_the_engine_that_the_checkout_names(tmp_path, files, expected):
    assert brief(findings(tmp_path, {"main.tf": ROTATED} | files)) == expected


def test_a_version_file_counts_from_above_but_not_from_outside_the_repository(tmp_path):
    write(tmp_path, {".opentofu-version": "1.12.0", "repo/a/main.tf": ROTATED})
    assert findings(tmp_path / "repo" / "a") == []
    (tmp_path / "repo" / ".git").mkdir()
    assert brief(findings(tmp_path / "repo" / "a")) == NEVER


@pytest.mark.parametrize(
    ("says", "expected"), [("OpenTofu v1.12.1", []), ("OpenTofu v1.11.5", NEVER), ("", PERHAPS_NEVER)]
)
def test_a_named_engine_is_asked_for_its_version(tmp_path, says, expected):
    write(tmp_path, {"tofu": f"#!/bin/sh\necho {says}\n"})
    (tmp_path / "tofu").chmod(0o755)
    assert brief(findings(tmp_path, ROTATED, engine=str(tmp_path / "tofu"))) == expected


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        (block("random_id.key", "keepers = { at = local.at }", watches="time_rotating.clock"), []),
        (block("t", "input = local.at") + block("key", watches="time_rotating.clock, terraform_data.t"), []),
        (block("cloud_key.key", "expires = local.at", watches="time_rotating.clock"), PERHAPS_NEVER),
        (block("key", "depends_on = [time_rotating.clock]", watches="time_rotating.clock.id"), NEVER),
    ],
)
def test_a_key_that_may_rotate_another_way_is_no_error(tmp_path, rest, expected):
    assert brief(findings(tmp_path, CLOCK + "locals {\nat = time_rotating.clock.id\n}\n" + rest)) == expected


@pytest.mark.parametrize(
    ("trigger", "item", "expected"),
    [
        (block("t", "input = 1", "triggers_replace = 2"), "terraform_data.t.id", []),
        (block("u") + block("t", "input = 1", watches="terraform_data.u"), "terraform_data.t.id", []),
        (block("t"), "terraform_data.t.id", []),
        (block("aws_vpc.t"), "aws_vpc.t.tags.Name", NEVER),
        (block("aws_vpc.t"), 'aws_vpc.t.tags["Name"]', []),
        (block("cloud_vm.t"), "cloud_vm.t.tags.Name", PERHAPS_NEVER),
        (block("cloud_vm.t"), "cloud_vm.t.disk.size", []),
        (block("t", "input = { k = 1 }"), "terraform_data.t.output.k", []),
        (block("t", "input = var.m") + 'variable "m" { type = map(string) }\n', "terraform_data.t.input.k", NEVER),
        (block("t", "input = var.m") + 'variable "m" {}\n', "terraform_data.t.input.k", []),
    ],
)
def test_paths(tmp_path, trigger, item, expected):
    assert brief(findings(tmp_path, trigger + block("d", watches=item))) == expected


def test_an_override_can_make_an_id_change(tmp_path):
    files = {"main.tf": SOURCE + block("d", watches="terraform_data.t.id")}
    assert findings(tmp_path, files | {"override.tf": block("t", "triggers_replace = 1")}) == []


def test_a_trigger_in_an_override_does_not_make_an_id_change(tmp_path):
    files = {"main.tf": SOURCE + block("u") + block("d", watches="terraform_data.t.id")}
    found = findings(tmp_path, files | {"override.tf": block("t", watches="terraform_data.u")})
    assert (brief(found), [each["file"] for each in found]) == (NEVER * 2, ["main.tf", "override.tf"])


def test_a_trigger_in_an_override_is_no_dependency(tmp_path):
    files = {"main.tf": SOURCE + block("d", watches="terraform_data.t") + block("first", lifecycle=FIRST)}
    assert brief(findings(tmp_path, files | {"override.tf": block("first", watches="terraform_data.d")})) == NEVER


def test_a_module_call_that_cannot_be_parsed_is_unchecked(tmp_path):
    write(tmp_path, {"main.tf": call("m", 'name = "a" "b"'), "m/main.tf": block("d", watches="var.a")})
    assert check_root(tmp_path, None, None).report.unparsed == [("main.tf", 1)]


def test_each_item_has_its_own_line(tmp_path):
    found = findings(tmp_path, SOURCE + block("d", watches="\nterraform_data.t,\n# why\nvar.a,\nterraform_data.tt\n"))
    assert [each["line"] for each in found] == [9, 10]
    assert "Did you mean terraform_data.t?" in found[1]["fix"]


def test_a_resource_that_may_be_in_an_unseen_file_is_no_error(tmp_path):
    files = {"main.tf": block("d", watches="terraform_data.t")}
    assert findings(tmp_path / "a", files | {"broken.tf": "resource {"}) == []
    assert brief(findings(tmp_path / "b", files | {"terragrunt.hcl": ""})) == ["warning invalid-reference"]


def test_a_tofu_file_stands_in_only_for_opentofu(tmp_path):
    files = {"main.tf": block("d", watches="var.a"), "main.tofu": block("d")}
    assert findings(tmp_path, files) == []
    assert brief(findings(tmp_path, engine="terraform")) == ["error invalid-reference"]


@pytest.mark.parametrize(
    ("theirs", "own", "warns"),
    [
        ("count = var.a ? 1 : 0", "", True),
        ("count = var.a ? 1 : 0", "count = var.b ? 1 : 0", True),
        ("count = local.both", "count = var.a ? 1 : 0", True),
        ("for_each = var.empty", "", True),
        ("count = 0", "", True),
        ("for_each = { for k, v in var.m : k => v if var.a }", "for_each = var.m", True),
        ("for_each = { for k, v in var.m : k => v }", "", False),
        ("lifecycle {\nenabled = var.a\n}", "", True),
        ("count = var.a ? 1 : 0", "count = local.both", False),
        ("count = var.a || var.b ? 1 : 0", "count = var.a ? 1 : 0", False),
        ("count = var.a ? 1 : 0", "count = length(terraform_data.t)", False),
        ("count = var.a ? 1 : 2", "", False),
        ("count = var.a ? 1 : 0", "count = 0", False),
        ("for_each = var.required", "", False),
        ("count = local.circle", "", False),
        ("count = try(var.a, false) && var.b ? 1 : 0", "count = try(var.a, false) ? 1 : 0", True),
        ("count = try(var.a, var.b) ? 1 : 0", "count = var.a ? 1 : 0", False),
        ("count = (var.a && var.b) || var.c ? 1 : 0", "count = var.c ? 1 : 0", False),
    ],
)
def test_no_instance(tmp_path, theirs, own, warns):
    rest = 'locals {\nboth = var.a && var.b ? 1 : 0\ncircle = local.circle\n}\nvariable "empty" { default = {} }\n'
    found = findings(tmp_path, rest + block("t", theirs) + block("d", own, watches="terraform_data.t"))
    assert ("warning no-instance" in brief(found)) is warns


@pytest.mark.parametrize(
    ("theirs", "own", "warns"),
    [
        ("for_each = var.a", "for_each = var.a", True),
        ("for_each = var.a", "for_each = terraform_data.t", True),
        ("count = 3", "count = length(terraform_data.t)", True),
        ("for_each = var.a", "for_each = var.b", False),
        ("for_each = var.a.x", "for_each = var.a.y", False),
        ("for_each = { for k, v in var.a : k => v if v.on }", "for_each = var.a", True),
        ("for_each = var.a", "for_each = toset([for k, v in terraform_data.t : k])", True),
        ("for_each = { for v in var.a : v.name => v }", "for_each = { for v in var.a : v.name => 1 }", True),
        ("for_each = { for v in var.a : v.name => v }", "for_each = { for v in var.a : v.zone => v }", False),
        ("count = var.a ? 1 : 0", "count = var.a ? 1 : 0", False),
        ("count = 3", "count = 3\ninput = terraform_data.t[*].id", False),
    ],
)
def test_fans_out(tmp_path, theirs, own, warns):
    found = findings(tmp_path, block("t", theirs) + block("d", own, watches="terraform_data.t"))
    assert ("warning fans-out" in brief(found)) is warns


def test_exposed_follows_a_provider_into_a_module(tmp_path):
    files = {
        "main.tf": SOURCE
        + block("cluster", watches="terraform_data.t")
        + 'provider "kube" {\nalias = "new"\nhost = terraform_data.cluster.id\n}\n'
        + call("app", "providers = { kube = kube.new }"),
        "app/main.tf": block("kube_service.web", lifecycle=FIRST),
    }
    (found,) = findings(tmp_path, files)
    assert "from module.app.kube_service.web," in found["message"]
    assert found["origin"] == {"file": "app/main.tf", "line": 1}
    assert findings(tmp_path, {"main.tf": files["main.tf"].replace("providers = { kube = kube.new }", "")}) == []


def test_exposed_follows_the_validation_of_a_variable(tmp_path):
    variables = 'variable "a" {}\nvariable "b" {\nvalidation { condition = var.b != var.a }\n}\n'
    files = {
        "main.tf": SOURCE + block("d", watches="terraform_data.t") + call("app", "a = terraform_data.d.id", "b = 1"),
        "app/main.tf": variables + block("user", "input = var.b", lifecycle=FIRST),
    }
    assert brief(findings(tmp_path, files)) == ["warning exposed"]


@pytest.mark.parametrize("syntax", ["main.tf", "main.tf.json"])
def test_an_action_trigger_passes_nothing_on_and_hides_nothing(tmp_path, syntax):
    condition = "terraform_data.d.input == null"
    in_hcl = f"action_trigger {{\nactions = [action.local_command.purge]\ncondition = {condition}\n}}"
    in_json = {
        "create_before_destroy": True,
        "action_trigger": [{"actions": ["action.local_command.purge"], "condition": f"${{{condition}}}"}],
        "replace_triggered_by": ["terraform_data.t"],
    }
    callers = {
        "main.tf": block("web", watches="terraform_data.t", lifecycle=f"{FIRST}\n{in_hcl}"),
        "main.tf.json": {"resource": {"terraform_data": {"web": {"lifecycle": in_json}}}},
    }
    action = 'action "local_command" "purge" {\nconfig { command = terraform_data.d.id }\n}\n'
    rest = SOURCE + block("d", watches="terraform_data.t") + action
    (found,) = findings(tmp_path, {"rest.tf": rest, syntax: callers[syntax]})
    assert (found["rule"], found["address"]) == ("exposed", "terraform_data.web")


def test_an_installed_module_is_followed(tmp_path):
    files = {
        "main.tf": call("far", source="acme/far/cloud"),
        ".terraform/modules/far/main.tf": SOURCE + block("d", watches="terraform_data.t", lifecycle=FIRST),
    }
    assert findings(tmp_path, files) == []
    manifest = {"Modules": [{"Key": "far", "Dir": ".terraform/modules/far"}]}
    (found,) = findings(tmp_path, {".terraform/modules/modules.json": manifest})
    assert found["address"] == "module.far.terraform_data.d"


@pytest.mark.parametrize(
    ("held", "lifecycle", "warns"),
    [
        ("terraform_data.t.output", "", False),
        ("[terraform_data.t]", "", False),
        ("terraform_data.t.id", "", True),
        ("terraform_data.t.output", "\nignore_changes = [triggers_replace]", True),
    ],
)
def test_what_state_remembers_is_not_exposed(tmp_path, held, lifecycle, warns):
    own = block("d", f"triggers_replace = {held}", watches="terraform_data.t.output", lifecycle=FIRST + lifecycle)
    assert brief(findings(tmp_path, SOURCE + own)) == ["warning exposed"] * warns


@pytest.mark.parametrize(
    ("trigger", "item", "warns"),
    [
        (block("random_integer.t", "min = 7"), "random_integer.t.id", True),
        (block("random_integer.t", "min = 7"), "random_integer.t", True),
        (block("random_integer.t", "min = 7"), "random_integer.t.min", False),
        (block("random_uuid.t"), "random_uuid.t.id", False),
        (block("t", "input = 1", "triggers_replace = var.a"), "terraform_data.t.output", True),
    ],
)
def test_a_value_that_a_replacement_may_keep_is_not_remembered(tmp_path, trigger, item, warns):
    own = block("d", f"triggers_replace = {item}", watches=item, lifecycle=FIRST)
    assert brief(findings(tmp_path, trigger + own)) == ["warning exposed"] * warns


@pytest.mark.parametrize("item", ["var.token", "local.x", "module.m", "data.cloud_ami.newest"])
def test_what_may_be_ephemeral_or_a_whole_object_gets_no_snippet(tmp_path, item):
    (found,) = findings(tmp_path, 'variable "token" { ephemeral = true }\n' + block("d", watches=item))
    assert (found["rule"], found["snippet"]) == ("invalid-reference", None)


BOTH = (
    block("t", "count = var.a ? 1 : 0") + "ABOVE\n" + block("d", "INSIDE", watches="terraform_data.t", lifecycle=FIRST)
)


@pytest.mark.parametrize(
    ("above", "inside", "on_call", "left"),
    [
        ("# tfmend:ignore exposed\n# We apply through tfmend.", "", "", ["no-instance"]),
        ("", "// tfmend:ignore no-instance since a is always true", "", ["exposed"]),
        ("", "# tfmend:ignore exposed, no-instance", "", []),
        ("", "", "# tfmend:ignore exposed", ["no-instance"]),
        ("# tfmend:ignore exposed\n", "", "", ["exposed", "no-instance"]),
    ],
)
def test_a_comment_silences_one_rule_on_one_block(tmp_path, above, inside, on_call, left):
    files = {"main.tf": call("m", on_call), "m/main.tf": BOTH.replace("ABOVE", above).replace("INSIDE", inside)}
    assert [each["rule"] for each in findings(tmp_path, files)] == left


def test_json_syntax_has_its_own_comment(tmp_path):
    def document(more):
        return {"resource": {"terraform_data": {"d": {"lifecycle": {"replace_triggered_by": ["var.a"]}} | more}}}

    assert brief(findings(tmp_path, {"main.tf.json": document({})})) == ["error invalid-reference"]
    assert findings(tmp_path, {"main.tf.json": document({"//": "tfmend:ignore invalid-reference"})}) == []


def test_a_spelling_that_python_hcl2_refuses_is_not_called_invalid(tmp_path):
    assert findings(tmp_path, block("d", watches="terraform_data /* why */ .t") + SOURCE) == []
    assert check_root(tmp_path, None, None).report.unparsed == [("main.tf", 1)]


@pytest.mark.parametrize("attribute", ["input", "output"])
@pytest.mark.parametrize(("argument", "expected"), [("triggers_replace", NEVER), ("input", [])])
def test_a_terraform_data_with_no_input_has_no_value_to_watch(tmp_path, attribute, argument, expected):
    text = block("t", f"{argument} = var.release") + block("d", watches=f"terraform_data.t.{attribute}")
    assert brief(findings(tmp_path, text)) == expected


def test_the_fix_for_a_rotation_keeps_the_item_that_fires_when_the_period_changes(tmp_path):
    assert "list time_static.clock_rotated as well" in str(findings(tmp_path, ROTATED))
    static = block("time_static.clock_rotated", "rfc3339 = time_rotating.clock.rfc3339")
    assert (
        findings(tmp_path, CLOCK + static + block("key", watches="time_rotating.clock, time_static.clock_rotated"))
        == []
    )
