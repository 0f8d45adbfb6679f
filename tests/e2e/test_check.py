"""Each rule of `tfmend check` on real engines: the fault happens, and the advised fix ends it."""

import json
import re

import pytest

from tests.check.support import FIRST, block, brief, call, findings, write
from tests.e2e.project import requiring
from tests.e2e.twins import on_terminal
from tests.support import run

SOURCE = 'variable "release" {}\n' + block("t", "input = var.release")
KEYED = block("each", 'for_each = toset(["a", "b"])', 'input = each.key == "a" ? var.release : 0')
GATE = block(
    "gate", "triggers_replace = terraform_data.t.output", 'provisioner "local-exec" { command = "test ! -e ../fail" }'
)
AFTER = "depends_on = [terraform_data.gate]"
TIME = requiring("time")


@pytest.fixture
def timed(project):
    return project.use_provider("time")


def replaced(project, *flags):
    return set(
        re.findall(r"# (\S+) (?:will|must|is tainted, so.*) be replaced", project.ok("plan", "-no-color", *flags))
    )


def adopt(project, text, release=1):
    """Apply a fixed configuration, and leave the next release to come."""
    assert findings(project.folder, text) == []
    project.release(release)
    project.ok("apply", "-auto-approve")
    project.release(release + 1)


def assert_replaced_once_by_a_failure_and_a_retry(project, name):
    old = project.value(name, "id")
    project.fail().ok("apply", "-auto-approve")
    assert project.value(name, "id") != old and project.is_settled


def expire(project):
    path = project.folder / "terraform.tfstate"
    state = json.loads(path.read_text())
    for each in state["resources"]:
        if each["type"] == "time_rotating":
            each["instances"][0]["attributes"]["rotation_rfc3339"] = "2001-01-01T00:00:00Z"
    path.write_text(json.dumps(state))


@pytest.mark.parametrize(("repeat", "key"), [("", ""), ('for_each = toset(["a"])', '["a"]')])
def test_a_time_rotating_rotates_nothing_until_a_time_static_follows_it(timed, repeat, key):
    clock = TIME + SOURCE + GATE + block("time_rotating.clock", repeat, "rotation_days = 30")
    timed.deploy(clock + block("key", watches=f"time_rotating.clock{key}"))
    timed.release(1)
    expire(timed)
    assert f"time_rotating.clock{key} will be created" in timed.ok("plan", "-no-color")
    assert replaced(timed) == set()

    (found,) = findings(timed.folder, engine=timed.engine)
    assert brief([found]) == ["error never-fires"]
    instead = re.search(r"list (\S+) as well", found["fix"])[1]
    adopt(timed, clock + found["snippet"] + "\n" + block("key", AFTER, watches=f"time_rotating.clock{key}, {instead}"))
    assert replaced(timed) == {"terraform_data.gate"}
    expire(timed)
    assert "terraform_data.key" in replaced(timed)
    assert_replaced_once_by_a_failure_and_a_retry(timed, "key")


def test_paths_that_never_fire_and_their_other_spellings(timed):
    triggers = (
        TIME
        + SOURCE
        + block("object", "input = { k = var.release }")
        + block("map", "input = tomap({ k = var.release })")
        + block("time_static.tagged", "triggers = { Name = var.release }")
    )

    def watching(items):
        return triggers + "".join(block(f"d{number}", watches=item) for number, item in enumerate(items))

    items = ["terraform_data.t.id", 'terraform_data.object.input["k"]', "terraform_data.map.output.k"]
    timed.deploy(watching([*items, "time_static.tagged.triggers.Name"]))
    assert replaced(timed) == {"time_static.tagged"}

    found = findings(timed.folder)
    assert brief(found) == ["error never-fires"] * 4
    assert findings(timed.folder, watching(re.match(r"Write (\S+)[.,]", each["fix"])[1] for each in found)) == []
    assert replaced(timed) == {"time_static.tagged", *(f"terraform_data.d{number}" for number in range(4))}


def test_a_rule_in_an_override_file_is_ignored_until_it_moves(project):
    write(project.folder, {"override.tf": block("d", watches="terraform_data.t")})
    project.deploy(SOURCE + block("d"))
    assert replaced(project) == set()

    (found,) = findings(project.folder)
    assert (brief([found]), found["file"]) == (["error never-fires"], "override.tf")
    assert findings(project.folder, SOURCE + block("d", watches="terraform_data.t")) == []
    assert replaced(project) == {"terraform_data.d"}


REFUSED = [
    *("var.release", "local.x", "module.m", "module.m.out", "data.terraform_remote_state.s", '"terraform_data.t"'),
    *(f"terraform_data.{each}" for each in ("gone", "d", "t[0]", "two.output", "two[2]", 'two["0"]', "two[*]")),
    *(f"terraform_data.{each}" for each in ("each[0]", "each[each.key]", "two[count.index]", "two[var.release]")),
]


def test_the_engine_refuses_what_is_called_invalid_and_no_more(project):
    remote = 'data "terraform_remote_state" "s" {\nbackend = "local"\nconfig = { path = "empty" }\n}\n'
    two = block("two", "count = 2", "input = 1", "triggers_replace = 1")
    rest = SOURCE + KEYED + two + call("m") + remote + "locals {\nx = 1\n}\n"
    write(project.folder, {"m/main.tf": 'output "out" { value = 1 }', "empty": {"version": 4}})
    project.deploy(rest)

    for item in REFUSED:
        assert brief(findings(project.folder, rest + block("d", watches=item))) == ["error invalid-reference"], item
        assert project.run("plan").returncode == 1, item

    sound = 'resource.terraform_data.t, terraform_data.two[1].id, terraform_data.each["a"], terraform_data.two.0'
    assert findings(project.folder, rest + block("d", watches=sound)) == []
    assert project.run("plan").returncode == 0


def test_a_variable_fires_once_it_is_wrapped_and_stays_secret(project):
    rest = SOURCE + GATE + 'variable "token" {\nsensitive = true\n}\n'
    project.env |= {"TF_VAR_token": "first-s3cret"}
    project.deploy(rest)
    (found,) = findings(project.folder, rest + block("d", watches="var.token"))
    adopt(project, rest + found["snippet"] + "\n" + block("d", AFTER, watches="terraform_data.token_changed"))
    assert "terraform_data.d" not in replaced(project)

    project.env |= {"TF_VAR_token": "second-s3cret"}
    assert "terraform_data.d" in replaced(project) and "s3cret" not in project.ok("plan")
    assert_replaced_once_by_a_failure_and_a_retry(project, "d")


def test_a_trigger_with_no_instance_fails_the_plan_until_both_have_the_condition(project):
    condition = "count = try(var.release > 0, false) && var.more ? 1 : 0"
    rest = SOURCE + 'variable "more" { default = false }\n' + block("optional", condition)
    project.deploy(rest)
    half = block("d", "count = try(var.release > 0, false) ? 1 : 0", watches="terraform_data.optional[0]")
    assert brief(findings(project.folder, rest + half)) == ["warning no-instance"]
    assert "no change found" in project.run("plan", "-no-color").stderr

    adopt(project, rest + block("d", condition, watches="terraform_data.optional[0]"))


def test_a_local_file_fires_only_where_the_file_is(project):
    file = block("local_file.f", 'filename = "f"', "content = var.release")
    project.use_provider("local").deploy(requiring("local") + SOURCE + file + block("d", watches="local_file.f"))
    assert "terraform_data.d" in replaced(project)
    (project.folder / "f").unlink()
    assert (replaced(project), brief(findings(project.folder))) == (set(), ["warning never-fires"])


def test_one_change_replaces_all_until_the_key_is_named(project):
    def watching(item):
        return SOURCE + KEYED + block("d", "for_each = terraform_data.each", watches=item)

    project.deploy(watching("terraform_data.each"))
    assert replaced(project) == {'terraform_data.d["a"]', 'terraform_data.d["b"]'}

    (found,) = findings(project.folder)
    assert brief([found]) == ["warning fans-out"]
    assert findings(project.folder, watching(re.match(r"Write (\S+),", found["fix"])[1])) == []
    assert replaced(project) == {'terraform_data.d["a"]'}


def test_exposed_names_just_the_blocks_that_the_engine_creates_first(project):
    def dependents(*names):
        return "".join(block(name, watches="terraform_data.t") for name in names)

    here = ("local", "template", "passed", "unused", "waited", "counted", "json", "overridden", "quoted", "commented")
    uses = (
        "input = [local.a, module.picked.wanted, module.keyed[0].wanted, module.splat[*].wanted, <<-EOT",
        '%{ if true }${ join("}", [terraform_data.template.id]) }%{ endif } $${terraform_data.quoted.id}',
        "EOT",
        ', "terraform_data.quoted.id"] # terraform_data.commented.id',
        "depends_on = [module.whole, terraform_data.declined]",
    )
    user = {"input": {"k": '${lower("A")}${terraform_data.json.id}'}, "lifecycle": {"create_before_destroy": True}}
    files = {
        "source/main.tf": block("t")
        + dependents("wanted", "other")
        + 'output "wanted" { value = terraform_data.wanted.id }',
        "sink/main.tf": 'variable "used" {}\nvariable "unused" {}\n'
        + block("user", "input = var.used", lifecycle=FIRST),
        "more.tf.json": {"resource": {"terraform_data": {"j": user}}, "locals": {"b": "${terraform_data.local.id}"}},
        "override.tf": block("overridden", lifecycle=FIRST),
    }
    write(project.folder, files)
    project.deploy(
        SOURCE
        + dependents(*here)
        + block("declined", watches="terraform_data.t", lifecycle="create_before_destroy = false")
        + "locals {\na = local.b\n}\n"
        + block("user", *uses, lifecycle=FIRST)
        + "".join(call(name, source="./source") for name in ("picked", "whole", "alone"))
        + "".join(call(name, "count = 1", source="./source") for name in ("keyed", "splat"))
        + call(
            "sink",
            "count = length([terraform_data.counted.id])",
            "used = terraform_data.passed.id",
            "unused = terraform_data.unused.id",
            "depends_on = [terraform_data.waited]",
        )
    )

    state = json.loads((project.folder / "terraform.tfstate").read_text())
    created_first = {
        f"{each.get('module', '').removesuffix('[0]')}.{each['type']}.{each['name']}".lstrip(".")
        for each in state["resources"]
        if each["instances"][0].get("create_before_destroy") and each["name"] not in ("t", "user", "j")
    }
    assert {each["address"] for each in findings(project.folder)} == created_first
    assert len(created_first) == 14


def test_targeting_strands_a_dependent_until_it_is_taken_in(project):
    project.deploy(SOURCE + block("d", "count = 2", watches="terraform_data.t"))
    project.ok("plan", "-out=tfplan", "-target=terraform_data.t")
    write(project.folder, {"plan.json": project.ok("show", "-json", "tfplan")})

    gate = project.tfmend("check", "--plan", "tfplan", "--format", "json")
    (found,) = json.loads(gate.stdout)["findings"]
    assert (gate.returncode, found["rule"]) == (3, "stranded")
    assert found["instances"] == ["terraform_data.d[0]", "terraform_data.d[1]"]
    assert findings(project.folder, plan="plan.json") == [found]

    flag = re.search(r"with (-target=\S+)\.$", found["fix"])[1]
    assert replaced(project, "-out=wider", "-target=terraform_data.t", flag) == set(found["instances"])
    assert findings(project.folder, plan="wider") == []

    project.ok("apply", "tfplan")
    assert project.is_settled


@pytest.mark.parametrize("engine", ["tofu"], indirect=True)
def test_the_race_drops_replacements_until_the_plan_is_serial(project):
    project.deploy(SOURCE + block("other", "count = 3") + block("d", "count = 200", watches="terraform_data.t"))
    flags = ["-out=tfplan", *(f"-replace=terraform_data.other[{number}]" for number in range(3))]
    everything = {f"terraform_data.d[{number}]" for number in range(200)}
    project.env |= {"GOMAXPROCS": "8"}

    missing = next(filter(None, (everything - replaced(project, *flags) for _ in range(40))))
    (found,) = findings(project.folder, plan="tfplan")
    assert (brief([found]), set(found["instances"])) == (["error dropped"], missing)

    assert any("error dropped main.tf" in project.tfmend("plan", *flags).stderr for _ in range(40))

    assert everything <= replaced(project, *flags, re.search(r"-parallelism=1", found["fix"])[0])
    assert findings(project.folder, plan="tfplan") == []


def test_tfmend_plan_adds_the_findings_to_stderr_and_nothing_else(project):
    project.deploy(SOURCE + block("d", watches="terraform_data.t"))
    words = ("plan", "-no-color", "-detailed-exitcode", "-target=terraform_data.t")
    finding = "error stranded main.tf:7  terraform_data.d"

    ours, theirs = project.tfmend(*words, "-out=tfplan"), project.run(*words, "-out=tfplan")
    assert (ours.returncode, ours.stdout, finding in ours.stderr) == (2, theirs.stdout, True)
    assert project.tfmend(*words, "-target=terraform_data.d").stderr == ""

    ours, theirs = run(f"tfmend-{project.engine}", *words, cwd=project.folder, env=project.env), project.run(*words)
    assert (ours.returncode, ours.stdout, finding in ours.stderr) == (2, theirs.stdout, True)

    on_a_terminal = on_terminal(["plan", "-target=terraform_data.t"])
    _, ours, _ = on_a_terminal(f"tfmend-{project.engine}", project.folder)
    _, theirs, _ = on_a_terminal(project.engine, project.folder)
    assert ours.startswith(theirs) and "stranded" in ours
    assert not (project.folder / ".tfmend").exists()
