"""What became of each action: the rules, a recorded run in each form, and made-up evidence for Terraform 1.16."""

import pytest

from tests.story import FIRST, LAST
from tests.support import FIXTURES, copy_of, report, verdicts
from tfmend.core.actions import verdicts as rules
from tfmend.core.actions.verdicts import ActionReason, ChangeMade
from tfmend.read.actions import Event, Invocation, Outcome
from tfmend.read.address import parse_action, parse_address

AFTER = Invocation(parse_action("action.a.b"), parse_address("cloud_vm.a"), Event.AFTER_CREATE)
NEVER_BEGAN = rules.ActionCase(AFTER, None, None, ChangeMade.MADE)
CASES = {
    rules.ran: ({"outcome": Outcome.COMPLETE}, ActionReason.RAN),
    rules.ran_later: ({"later": Outcome.COMPLETE}, ActionReason.RAN_LATER),
    rules.state_is_missing: ({"progress": None}, ActionReason.NO_STATE),
    rules.new_plan_holds_it: ({"in_new_plan": True}, ActionReason.IN_NEW_PLAN),
    rules.resource_is_created_again: ({"is_created_again": True}, ActionReason.CREATED_AGAIN),
    rules.change_is_to_come: ({"progress": ChangeMade.NOT_MADE}, ActionReason.CHANGE_TO_COME),
    rules.comes_before_the_change: (
        {"invocation": AFTER._replace(event=Event.BEFORE_CREATE), "outcome": Outcome.FAILED},
        ActionReason.TOO_LATE,
    ),
    rules.has_no_ending: ({"outcome": Outcome.BEGAN}, ActionReason.NO_ENDING),
    rules.may_have_run_later: ({"later": Outcome.BEGAN}, ActionReason.MAY_HAVE_RUN_LATER),
    rules.change_is_unknown: ({"progress": ChangeMade.UNKNOWN}, ActionReason.CHANGE_UNKNOWN),
    rules.resource_changed_with_no_log: ({"changed_with_no_log": True}, ActionReason.CHANGED_WITH_NO_LOG),
    rules.failed: ({"outcome": Outcome.FAILED, "log_is_whole": False}, ActionReason.FAILED),
    rules.log_is_not_whole: ({"log_is_whole": False}, ActionReason.NOT_LOGGED),
    rules.instance_is_not_shown: ({"invocation": AFTER._replace(lacks_key=True)}, ActionReason.INSTANCE_NOT_SHOWN),
}
RECORDED = FIXTURES / "lost-actions"
TRUTH = {"warm": "done", "purge": "lost", "notify": "lost"}


def actions(found):
    return {each["address"].rsplit(".", 1)[1]: each["verdict"] for each in found["actions"]}


@pytest.mark.parametrize("rule", rules.RULES, ids=lambda rule: rule.__name__)
def test_each_rule_decides_a_case(rule, monkeypatch):
    facts, ground = CASES[rule]
    assert rules.reason_for(NEVER_BEGAN._replace(**facts)) is ground

    monkeypatch.setattr(rules, "RULES", [each for each in rules.RULES if each is not rule])
    assert rules.reason_for(NEVER_BEGAN._replace(**facts)) is not ground


@pytest.mark.parametrize(
    "evidence",
    [
        {},
        {"plan": "more/plan.json", "state": "more/state.json", "logs": ["apply.log"]},
        {"logs": ["more/plan.log", "apply.log"]},
        {"plan": "tfplan", "logs": ["apply.log"], "next_plan": "more/next-plan.json"},
    ],
    ids=["saved", "json", "printed", "next plan"],
)
def test_each_form_of_a_plan_gives_the_lost_ones_in_order(evidence):
    found = report(RECORDED, **evidence)

    assert (actions(found), found["retry_is_safe"]) == (TRUTH, False)
    assert found["invoke"] == ["action.local_command.purge", "action.local_command.notify"]
    assert [step["operation"] for step in found["steps"]] == ["plan", "verify", "apply", "invoke", "invoke"]
    assert len(found["failures"]) == 1  # the first action printed an error of its own


def test_without_a_log_nothing_is_invoked_and_nothing_is_safe():
    found = report(RECORDED, plan="tfplan")
    assert (set(actions(found).values()), found["invoke"], found["retry_is_safe"]) == ({"unknown"}, [], False)


def test_a_log_cut_at_any_line_never_clears_or_repeats_an_action(tmp_path):
    folder = copy_of("lost-actions", tmp_path)
    lines = (folder / "apply.log").read_text().splitlines(keepends=True)
    for end in range(1, len(lines)):
        (folder / "apply.log").write_text("".join(lines[:end]))
        found = report(folder)
        assert all(verdict in (TRUTH[name], "unknown") for name, verdict in actions(found).items()), end
        assert not found["retry_is_safe"]


@pytest.mark.parametrize(
    ("first", "last", "truth"),
    [
        ("Action started", "Action complete", TRUTH | {"warm": "unknown"}),
        ("Action started", "Action failed", dict.fromkeys(TRUTH, "unknown")),
        (
            "Action started: action.local_command.purge",
            "Action failed",
            dict.fromkeys(TRUTH, "unknown") | {"warm": "done"},
        ),
    ],
    ids=["a later one began", "an error with no call", "an error with only a finished call"],
)
def test_an_action_whose_lines_were_taken_out_is_not_run_again(first, last, truth, tmp_path):
    log = copy_of("lost-actions", tmp_path) / "apply.log"
    text = log.read_text()
    log.write_text(text[: text.index(first)] + text[text.index("\n", text.index(last)) + 1 :])
    assert actions(report(log.parent)) == truth


@pytest.mark.parametrize("start", ["Action started:", "Action", "Action complete:", "Action failed:"])
def test_a_call_whose_line_is_broken_may_have_run(start, tmp_path):
    log = copy_of("lost-actions", tmp_path) / "apply.log"
    before = log.read_text().partition("Action started")[0]
    log.write_text(f"{before}{start} action.local_command.warm (trig\n\nError: 1 page was slow\n")
    assert set(actions(report(log.parent)).values()) == {"unknown"}


@pytest.mark.parametrize(
    "said", ["Error: exit status 1\nOutput: PRIVATE", "Error: PRIVATE", "api error Denied: PRIVATE"]
)
@pytest.mark.parametrize("logs", [["out.log"], ["err.log"], ["out.log", "err.log"], ["apply.log"]], ids=" ".join)
def test_a_failed_actions_output_is_not_quoted_from_either_stream(logs, said, tmp_path):
    folder = copy_of("lost-actions", tmp_path)
    text = (folder / "apply.log").read_text().replace("Error: exit status 1", said)
    stderr_starts = text.index("Error: Error when invoking action")
    for name, part in {"apply.log": text, "out.log": text[:stderr_starts], "err.log": text[stderr_starts:]}.items():
        (folder / name).write_text(part)
    found = report(folder, plan="tfplan", logs=logs)
    assert ("PRIVATE" in str(found), found["retry_is_safe"]) == (False, False)


@pytest.fixture
def story(story):
    story.version = "1.16.0"
    return story


def updated_with_two_actions(story):
    story.resource("cloud_vm.a", ["update"], size="large")
    return story.action("one", "cloud_vm.a").action("two", "cloud_vm.a")


def test_ctrl_c_cancels_actions_in_a_run_that_says_it_is_complete(story):
    updated_with_two_actions(story).updated("cloud_vm.a", size="large").called("one", "cloud_vm.a", "started")
    story.log("Interrupt received.", "Apply complete! Resources: 0 added, 1 changed, 0 destroyed.")
    assert actions(story.report()) == {"one": "unknown", "two": "lost"}


def test_an_update_whose_action_failed_was_saved_though_it_logs_no_end(story):
    updated_with_two_actions(story).updating("cloud_vm.a").saved("cloud_vm.a", size="large")
    story.called("one", "cloud_vm.a", "started", "failed").error("cloud_vm.a", "It broke")
    assert actions(story.report()) == {"one": "lost", "two": "lost"}


def test_a_failure_that_the_run_goes_on_from_is_lost(story):
    updated_with_two_actions(story).updated("cloud_vm.a", size="large").called("one", "cloud_vm.a", "started", "failed")
    story.called("two", "cloud_vm.a", "started", "complete")
    story.log("", "Warning: It broke", "", "Apply complete! Resources: 0 added, 1 changed, 0 destroyed.")
    assert actions(story.report()) == {"one": "lost", "two": "done"}


def replaced_and_its_action_failed(story, order, keeps_id):
    story.resource("cloud_vm.t", ["update"], size="large").resource("cloud_vm.d", order, triggers="cloud_vm.t", id="d")
    story.action("one", "cloud_vm.d", "AfterCreate").updated("cloud_vm.t", size="large")
    if order == FIRST:
        story.destroyed("cloud_vm.d")
    story.log("cloud_vm.d: Creating...").saved("cloud_vm.d", id="d" if keeps_id else "another", size="small")
    return story.called("one", "cloud_vm.d", "started", "failed").error("cloud_vm.d", "It broke")


@pytest.mark.parametrize("keeps_id", [False, True])
@pytest.mark.parametrize("order", [FIRST, LAST])
def test_a_failed_action_does_not_undo_a_finished_replacement(story, order, keeps_id):
    found = replaced_and_its_action_failed(story, order, keeps_id).report()
    assert (verdicts(found), found["replace"], actions(found)) == ({"cloud_vm.d": "done"}, [], {"one": "lost"})
    assert "orphan" not in found["hazards"]


def test_an_action_that_taints_its_resource_runs_with_the_next_plan(story):
    story.tainted.add("cloud_vm.d")
    found = replaced_and_its_action_failed(story, FIRST, keeps_id=False).report()
    assert (found["replace"], found["invoke"], actions(found)) == ([], [], {"one": "pending"})


def test_a_lost_replacement_brings_its_own_actions(story):
    story.resource("cloud_vm.t", ["update"], size="large").resource("cloud_vm.d", LAST, triggers="cloud_vm.t")
    story.action("one", "cloud_vm.d", "AfterCreate").updated("cloud_vm.t", size="large").error("cloud_vm.other")
    found = story.report()
    assert (found["replace"], found["invoke"], actions(found)) == (["cloud_vm.d"], [], {"one": "pending"})


@pytest.mark.parametrize(("body", "targets"), [("", [None]), ("config { id = caller.id }", ["a", "b"])])
def test_a_shared_action_runs_once_unless_it_reads_its_caller(story, body, targets):
    for address in ("cloud_vm.a", "cloud_vm.b"):
        story.resource(address, ["update"], size="large").action("one", address, body=body)
        story.updated(address, size="large")
    steps = [each["argv"] for each in story.error("cloud_vm.c").report()["steps"] if each["operation"] == "invoke"]
    assert [next((word[-1] for word in argv if word.startswith("-target=")), None) for argv in steps] == targets


def test_an_ending_in_a_log_with_holes_does_not_vouch_for_an_action_that_it_lacks(story):
    updated_with_two_actions(story).updated("cloud_vm.a", size="large").called("one", "cloud_vm.a", "complete")
    story.log("Apply complete! Resources: 0 added, 1 changed, 0 destroyed.")
    assert actions(story.report()) == {"one": "done", "two": "unknown"}
