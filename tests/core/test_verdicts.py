"""One rule at a time, on made-up evidence."""

import json

import pytest

from tests.story import FAILED, FIRST, LAST, LATER, Story, new_id
from tfmend.runs.identity import is_generated

T, D = "cloud_vm.trigger", "cloud_vm.dependent"


@pytest.fixture
def usual(story):
    return story.resource(T, ["update"], size="large").resource(D, LAST, triggers=T)


def test_lost_once_the_trigger_is_applied(usual):
    assert usual.updated(T, size="large").log(FAILED).verdicts() == {D: "lost"}


def test_pending_while_the_trigger_has_not_begun(usual):
    assert usual.resource("cloud_vm.other", ["update"]).updating("cloud_vm.other").log(FAILED).verdicts() == {
        D: "pending"
    }


@pytest.mark.parametrize("saved", ["small", "large"])
def test_a_failed_update_puts_its_dependents_at_risk(usual, saved):
    found = usual.updating(T).saved(T, size=saved).error(T).report()

    assert found["replace"] == [D]
    assert found["replacements"][0]["verdict"] == "at_risk"
    assert [each["attributes"] for each in found["leftovers"]] == ([["size"]] if saved == "large" else [])


def test_state_alone_proves_no_update(usual):
    assert usual.saved(T, size="large").verdicts() == {D: "at_risk"}


def test_an_update_that_rests_on_unknown_values_may_not_recur(story):
    story.resource(T, ["update"], size=LATER).resource(D, LAST, triggers=T).resource("cloud_vm.up", ["update"])
    assert story.updating("cloud_vm.up").log(FAILED).verdicts() == {D: "at_risk"}


def test_a_new_object_beside_a_deposed_one_is_done(story):
    story.resource(T, ["update"], size="large").resource(D, LAST, triggers=T, id="name")
    story.deposed[D] = story.objects[D]
    assert story.saved(T, size="large").verdicts() == {D: "done"}


def test_tainted_and_absent_are_pending(usual):
    usual.resource("cloud_vm.gone", FIRST, triggers=T).destroyed("cloud_vm.gone").updated(T, size="large").log(FAILED)
    usual.tainted.add(D)
    assert set(usual.verdicts().values()) == {"pending"}


@pytest.mark.parametrize(("value", "verdict"), [("b", "pending"), (LATER, "at_risk")])
def test_its_own_forced_change_brings_it_back(story, value, verdict):
    story.resource(T, ["update"], size="large").resource(
        D, LAST, triggers=T, forced=["zone"], before={"zone": "a"}, zone=value
    )
    assert story.updated(T, size="large").log(FAILED).verdicts() == {D: verdict}


@pytest.mark.parametrize(("reference", "verdict"), [("", "pending"), (".id", "pending"), (".size", "lost")])
def test_a_tainted_trigger_fires_only_for_what_will_differ(story, reference, verdict):
    story.resource(T, LAST, forced=["size"], size="large").resource(D, LAST, triggers=T + reference)
    story.log(f"{T}: Creating...").saved(T, id=new_id(), size="large").error(T).tainted.add(T)
    assert story.verdicts() == {D: verdict}


@pytest.mark.parametrize(
    ("version", "registry", "verdict"),
    [
        ("1.15.5", "registry.terraform.io", "lost"),
        ("1.11.5", "registry.opentofu.org", "lost"),
        ("1.12.0", "registry.opentofu.org", "pending"),
    ],
)
def test_a_destroyed_trigger_fires_again_only_on_newer_opentofu(tmp_path, golden, version, registry, verdict):
    story = (
        Story(tmp_path, version, registry, golden)
        .resource(T, FIRST, forced=["size"], size="large")
        .resource(D, None, triggers=T)
    )
    engine = "tofu" if "opentofu" in registry else "terraform"
    assert story.destroyed(T).log(FAILED).verdicts(engine=engine) == {D: verdict}


def test_each_instance_follows_its_own_trigger(story):
    for key in "ab":
        story.resource(f'{T}["{key}"]', ["update"], size="large").resource(
            f'{D}["{key}"]', LAST, triggers=f"{T}[each.key].size"
        )
    assert story.updated(f'{T}["a"]', size="large").log(FAILED).verdicts() == {
        f'{D}["a"]': "lost",
        f'{D}["b"]': "pending",
    }


def test_a_pending_trigger_reaches_down_a_long_chain(story):
    story.resource("cloud_vm.other", ["update"]).resource("cloud_vm.n0", ["update"], size="large")
    for number in range(1, 1200):
        story.resource(
            f"cloud_vm.n{number}", LAST, triggers=f"cloud_vm.n{number - 1}.id" if number > 1 else "cloud_vm.n0"
        )
    assert set(story.updating("cloud_vm.other").log(FAILED).verdicts().values()) == {"pending"}


@pytest.mark.parametrize(("reference", "found"), [(".size", {D: "lost"}), (".stamp", {D: "lost"}), (".id", {})])
def test_targeting_strands_only_those_whose_reference_fired(story, reference, found):
    story.resource(T, ["update"], size="large").resource(D, None, triggers=T + reference).updated(T, size="large")
    assert story.log("Apply complete! Resources: 0 added, 1 changed, 0 destroyed.").verdicts() == found


def test_a_targeted_apply_can_skip_what_its_plan_holds(usual):
    usual.updated(T, size="large").log("Warning: Applied changes may be incomplete", "")
    assert usual.log("Apply complete! Resources: 0 added, 1 changed, 0 destroyed.").verdicts() == {D: "lost"}


def test_the_trigger_reason_on_a_no_op_is_lost(story):
    story.resource(T, ["update"], size="large").resource(D, triggers=T, reason="replace_by_triggers").updated(
        T, size="large"
    )
    assert story.log("Apply complete! Resources: 0 added, 1 changed, 0 destroyed.").verdicts() == {D: "lost"}


def test_a_replace_flag_is_lost_too(story):
    assert story.resource(D, LAST, reason="replace_by_request").log(f"{D}: Creating...").error(D).verdicts() == {
        D: "lost"
    }


def test_an_unknown_action_is_unknown(story):
    story.resource(T, ["update"], size="large").resource(D, ["teleport"], triggers=T)
    assert story.updated(T, size="large").log(FAILED).verdicts() == {D: "unknown"}


@pytest.mark.parametrize(("actions", "verdict"), [(FIRST, "done"), (LAST, "unknown")])
def test_with_no_log_a_named_object_is_judged_by_order(story, actions, verdict):
    story.resource(T, ["update"], size="large").resource(D, actions, triggers=T, id="logs")
    assert story.saved(T, size="large").verdicts() == {D: verdict}


def test_a_named_object_whose_create_may_have_happened_is_unknown(story):
    story.resource(T, ["update"], size="large").resource(D, LAST, triggers=T, id="logs").updated(T, size="large")
    assert story.log(f"{D}: Creating...").error(D, "read: connection reset by peer").verdicts() == {D: "unknown"}


def test_work_that_no_log_shows_makes_silence_worthless(story):
    story.resource(T, ["update"], size="large").resource(D, LAST, triggers=T, id="logs").resource(
        "cloud_vm.other", ["update"]
    )
    assert story.updating("cloud_vm.other").log(FAILED).saved(T, size="large").verdicts() == {D: "unknown"}


def test_after_a_kill_the_log_can_be_ahead_of_state(usual):
    found = (
        usual.updated(T, size="large")
        .log(f"{D}: Creating...", f"{D}: Creation complete after 1s [id=vm-0123456789ab]")
        .report()
    )

    assert found["replace"] == [D]
    assert [(each["kind"], each["address"]) for each in found["leftovers"]] == [("orphan", D)]


def test_a_dependent_that_was_made_for_an_orphaned_trigger_is_replaced_again(tmp_path):
    story = Story(tmp_path, registry="registry.opentofu.org")
    story.resource(T, FIRST, forced=["size"], size="large").resource(D, FIRST, triggers=T, id="named")
    before_the_kill = dict(story.objects)
    story.destroyed(D).destroyed(T).created(T, size="large").created(D, id="named")
    new_trigger, story.objects = story.objects[T], before_the_kill
    assert story.report()["replace"] == [D]

    story.objects[T] = new_trigger  # The orphan has been imported.
    assert story.verdicts() == {D: "done"}


def test_a_dependent_that_a_later_apply_has_made_is_new_even_if_its_trigger_is_still_an_orphan(tmp_path):
    story = Story(tmp_path, registry="registry.opentofu.org")
    story.resource(T, FIRST, forced=["size"], size="large")
    story.resource(D, FIRST, triggers=T, id="named", before={"created": "2026-01-01T10:00:00Z"}, made_up=["created"])
    before_the_kill = dict(story.objects)
    story.destroyed(D).destroyed(T).created(T, size="large").created(D, id="named")
    story.objects = before_the_kill
    assert story.report()["replace"] == [D]

    assert story.saved(D, created="2026-02-02T10:00:00Z").report()["replace"] == []


def test_after_a_later_clean_apply_nothing_is_at_risk(usual):
    usual.updating(T).saved(T, size="large").error(T).log(f"{T}: Refreshing state... [id={usual.objects[T]['id']}]")
    assert usual.log("No changes.", "Apply complete! Resources: 0 added, 0 changed, 0 destroyed.").verdicts() == {
        D: "lost"
    }


def test_a_change_that_was_taken_back_owes_nothing(usual):
    usual.resource("cloud_vm.other", ["update"]).updating("cloud_vm.other").log(FAILED)
    assert usual.log("No changes.", "Apply complete! Resources: 0 added, 0 changed, 0 destroyed.").verdicts() == {}


def test_state_may_still_have_the_address_from_before_a_move(usual):
    usual.changes[1]["previous_address"] = "cloud_vm.former"
    usual.updated(T, size="large").log(FAILED).objects["cloud_vm.former"] = usual.objects.pop(D)
    assert usual.verdicts() == {D: "lost"}


def test_an_object_moved_after_the_failure_is_followed(usual):
    usual.updated(T, size="large").log(FAILED).objects["cloud_vm.renamed"] = usual.objects.pop(D)
    assert usual.verdicts() == {"cloud_vm.renamed": "lost"}


def test_an_object_is_followed_though_a_killed_run_began_to_destroy_it(usual):
    old = usual.objects[D]
    usual.updated(T, size="large").created(D).log(f"{D} (deposed object 0a1b2c3d): Destroying... [id={old['id']}]")
    usual.objects["cloud_vm.renamed"] = old
    del usual.objects[D]
    assert usual.report()["replace"] == ["cloud_vm.renamed"]


@pytest.mark.parametrize(("actions", "verdict"), [(["no-op"], "lost"), (LAST, "pending")])
def test_the_next_plan_settles_a_risk(usual, actions, verdict):
    folder = usual.updating(T).error(T).write()
    plan = json.loads((folder / "plan.json").read_text())
    plan["resource_changes"][1]["change"]["actions"] = actions
    (folder / "next.json").write_text(json.dumps(plan))
    assert usual.verdicts(next_plan="next.json") == {D: verdict}


def test_a_trigger_that_is_only_created_gets_a_note_and_no_command(story):
    found = story.resource(T, ["create"]).resource(D, triggers=T).created(T).log(FAILED).report()

    assert found["replace"] == []
    assert any("does not fire" in note and D in note for note in found["notes"])


@pytest.mark.parametrize(
    ("id_", "arguments", "generated"),
    [
        ("i-0a1b2c3d4e5f67890", [], True),
        ("6e6ec780-2ccd-388b-f0bc-309614389a78", ["x"], True),
        ("5577006791947779410", [], True),
        ("vpc-0a1b2c3d4e5f67890", ["vpc-0a1b2c3d4e5f67890"], False),
        ("sgrule-1859128000", [], False),
        ("123456789012", [], False),
        ("da39a3ee5e6b4b0d3255bfef95601890afd80709", [], False),
        ("/subscriptions/6e6ec780-2ccd-388b-f0bc-309614389a78/resourceGroups/a", [], False),
        (None, [], False),
    ],
)
def test_only_a_made_up_id_proves_anything(id_, arguments, generated):
    assert is_generated(id_, arguments) is generated


@pytest.mark.parametrize(("refreshed", "found"), [("small", {}), ("large", {D: "lost"})])
def test_a_next_plan_without_the_update_means_taken_back_or_done_by_hand(usual, refreshed, found):
    folder = usual.resource("cloud_vm.other", ["update"]).updating("cloud_vm.other").log(FAILED).write()
    plan = json.loads((folder / "plan.json").read_text())
    for entry in plan["resource_changes"]:
        values = entry["change"]["before"] | {"size": refreshed}
        entry |= {"action_reason": "", "change": {"actions": ["no-op"], "before": values, "after": values}}
    (folder / "next.json").write_text(json.dumps(plan))
    assert usual.verdicts(next_plan="next.json") == found
