import json
import shlex

import pytest

from tests.story import FAILED, FIRST, LAST, new_id
from tests.support import FIXTURES, copy_of, incident, report
from tfmend.errors import TfmendError
from tfmend.read.address import parse_address
from tfmend.read.engines import EngineVersion
from tfmend.recover.planning.choices import Blocker, Choices, Shell, Strategy
from tfmend.report.json_report import json_commands
from tfmend.report.script import atlantis_comment, script
from tfmend.report.steps import TOO_LONG, steps_of, warnings

T, D = "cloud_vm.trigger", "cloud_vm.dependent"


def commands(found):
    return [step["argv"][1:] for step in found["steps"] if step["argv"]]


def live_lines(recovery):
    lines = script(recovery, ".").partition("\n}\n")[2].splitlines()
    return [line.removeprefix("if_owed ") for line in lines if line and not line.startswith("#")]


def test_the_headline_plans_verifies_and_applies():
    assert commands(report(FIXTURES / "aws-throttled-deployment")) == [
        ["plan", "-replace=aws_api_gateway_deployment.orders", "-out=recovery.tfplan"],
        ["verify", "recovery.tfplan"],
        ["apply", "recovery.tfplan"],
    ]


def test_engine_workspace_and_variables_come_from_the_plan():
    found = report(FIXTURES / "stranded-workers")

    (plan,) = (step["argv"] for step in found["steps"] if step["operation"] == "plan")
    assert (plan[0], plan[-2], found["env"], found["variables"]) == (
        "tofu",
        "-parallelism=1",
        {"TF_WORKSPACE": "staging"},
        ["release"],
    )


@pytest.mark.parametrize(
    ("name", "version", "races"),
    [("terraform", "1.14.0", True), ("terraform", "1.14.1", False), ("tofu", "1.15.0", True), ("", "", True)],
)
def test_which_engines_race(name, version, races):
    assert EngineVersion(name, version).has_replace_race is races


@pytest.mark.parametrize(("version", "takes"), [("1.9.1", False), ("1.10.10", False), ("1.11.0", True)])
def test_which_opentofu_takes_variables_beside_a_saved_plan(version, takes):
    assert EngineVersion("", version).takes_early_variables_at_apply is takes


def test_leftovers_come_in_order_before_the_replacements(story):
    story.resource(T, ["update"], size="large").resource(D, LAST, triggers=T).updated(T, size="large")
    story.resource("cloud_vm.down", FIRST).destroyed("cloud_vm.down")
    story.resource("cloud_vm.twin", LAST, id="name").created("cloud_vm.twin", id="name").deposed["cloud_vm.twin"] = {
        "id": "name"
    }
    story.resource("cloud_vm.slow", ["create"]).log("cloud_vm.slow: Creating...").saved("cloud_vm.slow", id=new_id())
    story.resource("cloud_vm.half", ["update"], size="large").updating("cloud_vm.half").saved(
        "cloud_vm.half", size="large"
    )
    story.resource("cloud_vm.dupe", ["create"]).log("cloud_vm.dupe: Creating...").tainted.add("cloud_vm.slow")
    story.error("cloud_vm.slow", "timeout while waiting for state").error("cloud_vm.half")
    story.error("cloud_vm.dupe", 'A resource with the ID "/groups/dupe" already exists')
    found = story.log("Error: Error releasing the state lock", "Lock Info:", "ID: abc-1", "Path: s3/key").report()

    assert [each["kind"] for each in found["leftovers"]] == [
        "lock",
        "destroyed",
        "orphan",
        "tainted",
        "deposed",
        "saved_update",
    ]
    assert commands(found)[:3] == [
        ["force-unlock", "abc-1"],
        ["import", "cloud_vm.dupe", "/groups/dupe"],
        ["untaint", "cloud_vm.slow"],
    ]
    unattended = [step["operation"] for step in found["steps"] if not step["needs_judgement"]]
    assert unattended[-3:] == ["plan", "verify", "apply"]
    assert found["hazards"] == ["lost", "at_risk", "orphan", "deposed"]


@pytest.mark.parametrize(("id_", "imports"), [("vm-0123456789ab", True), ("vm-01...89ab", False), ("vm-***", False)])
def test_an_import_needs_a_whole_id(story, id_, imports):
    found = (
        story.resource(D, ["create"]).log(f"{D}: Creating...", f"{D}: Creation complete after 1s [id={id_}]").report()
    )

    assert found["hazards"] == ["orphan"]
    assert commands(found) == ([["import", D, id_]] if imports else [])


def test_an_import_needs_a_free_address(story):
    story.resource(D, LAST).log(f"{D}: Creating...", f"{D}: Creation complete after 1s [id=vm-0123456789ab]")
    assert (story.report()["hazards"], commands(story.report())) == (["orphan"], [])


def test_a_refused_create_is_no_orphan():
    assert report(FIXTURES / "aws-throttled-deployment")["leftovers"] == []


def test_the_script_stops_before_what_needs_judgement_until_it_is_handled():
    found = incident(FIXTURES / "aws-hung-listener-rule")

    (stop,) = live_lines(found.report(Choices(apply=True)).recovery)
    assert stop.endswith("exit 3") and "--handled orphans" in stop
    handled = found.report(Choices(apply=True, handled=frozenset([Blocker.ORPHANS]))).recovery
    assert [line.split()[1] for line in live_lines(handled)] == ["plan", "verify", "apply"]


def test_the_state_is_pushed_only_with_apply():
    found = incident(FIXTURES / "state-not-saved")

    assert not any("state push" in line for line in live_lines(found.report().recovery))
    assert live_lines(found.report(Choices(apply=True)).recovery)[0] == "terraform state push errored.tfstate"


@pytest.mark.parametrize("errored", ["missing", "forked"])
def test_no_push_is_offered_when_it_could_do_harm(tmp_path, errored):
    folder = copy_of("state-not-saved", tmp_path)
    if errored == "missing":
        (folder / "errored.tfstate").unlink()
    else:
        state = json.loads((folder / "terraform.tfstate").read_text())
        (folder / "terraform.tfstate").write_text(json.dumps(state | {"serial": state["serial"] + 1}))
    found = report(folder)

    assert "unsaved_state" in found["hazards"]
    assert not any("push" in argv for argv in commands(found))


def test_a_pushed_state_is_not_pushed_again(tmp_path):
    folder = copy_of("state-not-saved", tmp_path)
    (folder / "terraform.tfstate").write_bytes((folder / "errored.tfstate").read_bytes())
    assert report(folder)["retry_is_safe"]


@pytest.fixture
def lost(story):
    story.resource(T, ["update"], size="large").resource(D, LAST, triggers=T, lifecycle="prevent_destroy = true")
    story.resource("cloud_vm.named", LAST, triggers=T, id="name").updated(T, size="large")
    story.blocks[D] = story.blocks[D].replace("{\n", '{\n  provisioner "local-exec" {\n    when = destroy\n  }\n', 1)
    return incident(story.write(), plan="plan.json", state="state.json", logs=["apply.log"])


def test_replace_stands_in_for_a_taint_that_would_skip_a_provisioner(lost):
    recovery = lost.report(Choices(Strategy.TAINT)).recovery

    assert steps_of(recovery)[0].argv[1:3] == ("plan", f"-replace={D}")
    protected, skipped = warnings(recovery.side_effects)
    assert ("prevent_destroy" in protected, "destroy-time" in skipped) == (True, True)


@pytest.mark.parametrize("plan", ["tfplan", None])
def test_prevent_destroy_is_read_from_the_folder_which_the_next_plan_will_use(plan, tmp_path):
    source = (folder := copy_of("stranded-workers", tmp_path)) / "main.tf"
    text = source.read_text(encoding="utf-8")
    source.write_text(text.replace("lifecycle {", "lifecycle {\nprevent_destroy = true"), encoding="utf-8")
    assert "prevent_destroy is set" in report(folder, plan=plan, logs=["apply.log"])["warnings"][0]


def test_an_unknown_is_replaced_only_on_the_users_word(lost):
    named, dependent = parse_address("cloud_vm.named"), parse_address(D)

    assert lost.report().recovery.replace == (dependent,)
    assert lost.report(Choices(include=(named,), exclude=(dependent,))).recovery.replace == (named,)


@pytest.mark.parametrize(
    "choices", [Choices(include=(parse_address("cloud_vm.typo"),)), Choices(plan_arguments=("-target=a.b",))]
)
def test_what_the_engine_would_get_wrong_in_silence_is_refused(lost, choices):
    with pytest.raises(TfmendError, match=r"typo|-target"):
        lost.report(choices)


def test_too_many_flags_are_never_split(story):
    story.resource(T, ["update"], size="large")
    for number in range(700):
        story.resource(f'{D}["a-rather-long-key-{number}"]', LAST, triggers=T)
    found = incident(
        story.updated(T, size="large").log(FAILED).write(), plan="plan.json", state="state.json", logs=["apply.log"]
    )

    too_long = found.report(Choices(shell=Shell.POWERSHELL)).recovery
    assert too_long.has_too_many_flags and [(step.argv, step.detail) for step in steps_of(too_long)] == [
        (None, TOO_LONG)
    ]
    by_taint = found.report(Choices(Strategy.TAINT, Shell.POWERSHELL)).recovery
    assert [each.role for each in by_taint.operations].count("plan") == 1


def test_the_held_lock_wins_over_the_one_that_was_asked_for(tmp_path):
    detail = "HTTP remote state already locked: ID=held-1\nLock Info:\nID: asked-2\nPath:"
    (tmp_path / "apply.log").write_text(f"Error: Error acquiring the state lock\n{detail}")
    assert commands(report(tmp_path, logs=["apply.log"])) == [["force-unlock", "held-1"]]


@pytest.mark.parametrize(
    ("name", "words"), [("aws-hung-listener-rule", "handled orphans"), ("state-not-saved", "Push")]
)
def test_the_atlantis_comment_stops_where_the_script_would(name, words):
    recovery = incident(FIXTURES / name).report().recovery
    comment = atlantis_comment(recovery, ".")
    assert (comment.startswith("Stopped at"), words in comment, words in live_lines(recovery)[-1]) == (True, True, True)


def test_the_script_and_the_json_hold_the_same_commands(lost):
    for choices in (Choices(apply=True), Choices(Strategy.TAINT, apply=True, plan_arguments=("-var", "a=b c"))):
        recovery = lost.report(choices).recovery
        listed = [step["argv"] for step in json.loads(json_commands(recovery))["steps"]]
        text = "\n".join(live_lines(recovery)).replace("\\\n", "").replace("--live", "")
        assert list(map(shlex.split, text.splitlines())) == listed
