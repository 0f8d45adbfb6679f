"""What a change that no run accounts for owes. Each story is a clean run, and then a state that has moved on."""

import pytest

from tests.story import LAST, LATER, Story, new_id
from tests.support import incident
from tfmend.runs import intervals
from tfmend.runs.unlogged_applies import last_jump

T, D = "cloud_vm.trigger", "cloud_vm.dependent"


def after_a_clean_run(story, reference="", trigger_rule="", **dependent):
    story.resource(T).resource(D, triggers=T + reference, **dependent).resource("cloud_vm.x", ["update"], size="large")
    story.blocks[T] = story.blocks[T].replace("{\n", f"{{\n  lifecycle {{\n{trigger_rule}\n}}\n", 1)
    return story.updated("cloud_vm.x", size="large").log("Apply complete! Resources: 0 added, 1 changed, 0 destroyed.")


@pytest.mark.parametrize(
    ("reference", "rule", "now", "verdict"),
    [
        ("", "", {"size": "large"}, "lost"),
        ("", "", {"id": new_id()}, "lost"),
        ("", "", {"stamp": "two"}, None),
        ("", "ignore_changes = [size]", {"size": "large"}, None),
        ("", "ignore_changes = all", {"size": "large"}, None),
        ("", "ignore_changes = [size[0]]", {"size": "large"}, "unknown"),
        (".id", "", {"size": "large"}, None),
        (".size", "", {"id": new_id()}, None),
        (".stamp", "", {"stamp": "two"}, None),
        (".stamp", "", {"size": "large", "stamp": "two"}, "lost"),
    ],
)
def test_only_what_fires_a_trigger_counts(story, reference, rule, now, verdict):
    found = after_a_clean_run(story, reference, rule).saved(T, **now).report()
    assert ([each["verdict"] for each in found["replacements"]], found["retry_is_safe"]) == (
        [verdict] * bool(verdict),
        not verdict,
    )


@pytest.mark.parametrize(("reference", "verdicts"), [(".labels.v", []), ('.labels["v"]', ["lost"])])
def test_a_reference_that_check_says_never_fires_owes_nothing(story, reference, verdicts):
    story = after_a_clean_run(story, reference).saved(T, size="large", labels={"v": "2"})
    assert [each["verdict"] for each in story.report()["replacements"]] == verdicts


def test_a_dependent_that_leaves_no_trace_is_unknown(story):
    assert after_a_clean_run(story, id="name").saved(T, size="large").verdicts() == {D: "unknown"}


@pytest.mark.parametrize("size", ["large", "small"])  # it may have changed, and changed back
def test_a_span_in_which_the_dependent_was_replaced_is_unseen(story, size):
    found = after_a_clean_run(story).saved(T, size=size).saved(D, id=new_id()).report()
    assert (found["retry_is_safe"], found["coverage"]["unseen"][0]["addresses"]) == (True, [D])


def test_a_rule_that_no_state_shows_did_not_exist(story):
    after_a_clean_run(story).saved(T, size="large").dependencies[D] = []
    assert story.report()["retry_is_safe"]


@pytest.mark.parametrize(("saved", "verdict"), [('{ "a": 1 }', "done"), ('{"a":2}', "unknown")])
def test_a_provider_may_respell_what_the_run_set(story, saved, verdict):
    story.resource(T, ["update"], size='{"a":1}').resource(D, LAST, triggers=T).updated(T, size=saved).created(D)
    assert story.log("Apply complete! Resources: 1 added, 1 changed, 0 destroyed.").verdicts() == {D: verdict}


def test_a_trigger_that_was_not_understood_is_doubt(story):
    after_a_clean_run(story).changes = None
    story.lines[:0] = ["No changes.", "# ??? will be replaced due to changes in replace_triggered_by"]
    assert any("no address could be read" in each for each in story.report()["unchecked"])


def test_an_object_that_an_interrupt_left_deposed_is_no_gap(story):
    story.resource(T, ["update"], size="large").resource(D, LAST, triggers=T)
    story.log(f"{D}: Refreshing state... [id={story.objects[D]['id']}]").updated(T, size="large").error(T)
    story.deposed[D] = story.objects.pop(D)
    evidence = incident(story.write(), **story.evidence).evidence
    assert last_jump(evidence.applies, evidence.state) is None


@pytest.mark.parametrize(("has_failed", "verdict"), [(True, "at_risk"), (False, "unknown")])
def test_with_no_old_id_only_a_failed_create_shows_that_the_object_is_old(story, has_failed, verdict):
    story.resource(T, ["update"], size="large").resource(D, LAST, triggers=T).changes = None
    story.updated(T, size="large").log(f"{D}: Creating...")
    assert (story.error(D) if has_failed else story).verdicts()[D] == verdict


def test_a_plan_that_is_cut_does_not_show_that_a_dependent_was_left_out(story):
    story.resource(T, ["update"], size="large").resource(D, LAST, triggers=T).changes = None
    story.log("Terraform will perform the following actions:", "", f"  # {T} will be updated in-place")
    assert story.saved(T, size="large").saved(D, id=new_id()).verdicts() == {D: "unknown"}


@pytest.mark.parametrize("is_made_again", [True, False])
def test_a_failed_replacement_that_no_later_plan_has_is_no_all_clear(story, is_made_again):
    story.resource(D, LAST).changes = None
    story.log(f"{D}: Creating...").error(D)
    if is_made_again:
        story.log(f"  # {D} must be replaced", '+/- resource "vm" "x" {}', "Plan: 1 to add, 0 to change, 1 to destroy.")
        story.created(D).log("Apply complete! Resources: 1 added, 0 changed, 0 destroyed.")
    else:
        story.log("No changes.", "Apply complete! Resources: 0 added, 0 changed, 0 destroyed.")
    assert story.report()["retry_is_safe"] is is_made_again


@pytest.mark.parametrize(("fits", "unseen"), [(True, []), (False, [[D]])])
def test_no_span_is_unchecked_where_a_whole_log_explains_every_write(tmp_path, monkeypatch, fits, unseen):
    """A story has no serials, so the test says whether the logged steps can explain their rise."""
    between = intervals.interval_between
    monkeypatch.setattr(intervals, "interval_between", lambda *args: between(*args)._replace(fits_its_runs=fits))
    story = Story(tmp_path).resource(T, ["update"], size=LATER).resource(D, LAST, triggers=T)
    story.resource("cloud_vm.x", ["create"]).updated(T, size="large", stamp="two").created(D)
    story.log(f"{D} (deposed object 0a1b2c3d): Destroying... [id={story.prior[D]['id']}]")
    story.log(f"{D}: Destruction complete after 1s", "cloud_vm.x: Creating...").error("cloud_vm.x", "AccessDenied")
    assert [span["addresses"] for span in story.report()["coverage"]["unseen"]] == unseen
