"""Every rule decides some case, and that case comes out otherwise without it."""

import json
from contextlib import suppress
from random import Random

import pytest

from tests.story import FAILED, FIRST, LAST, LATER, Story, new_id
from tests.support import incident
from tfmend.core import old_or_new
from tfmend.core import verdicts as rules
from tfmend.core.old_or_new import Status, Statuses
from tfmend.core.verdicts import VerdictReason
from tfmend.runs.timeline import Timeline

T, D = "cloud_vm.trigger", "cloud_vm.dependent"
DONE = "Apply complete! Resources: 1 added, 1 changed, 1 destroyed."
PASSWORD = {"id": "none", "before": {"hidden": "first-secret"}, "made_up": ["hidden"]}


def usual(story, actions=LAST, **dependent):
    return story.resource(T, ["update"], size="large").resource(D, actions, triggers=T, **dependent)


def stranded(story, actions=LAST, **dependent):
    return usual(story, actions, **dependent).updated(T, size="large")


def printed(story, address=D, old_id="name"):
    """The log holds the plan."""
    header = f"# {address} will be replaced due to changes in replace_triggered_by"
    lines = [header, '+/- resource "cloud_vm" "d" {', f'~ id = "{old_id}" -> (known after apply)', "}"]
    story.lines[:0] = [*lines, "Plan: 1 to add, 0 to change, 1 to destroy."]
    return unplanned(story)


def only_printed(story):
    """The log holds a plan that hides the trigger's values, and no apply."""
    update = [f"# {T} will be updated in-place", '~ resource "cloud_vm" "t" {', "~ size = (sensitive value)", "}"]
    printed(story, old_id=story.objects[D]["id"])
    story.lines[-1:] = [*update, "Plan: 1 to add, 1 to change, 1 to destroy.", "Saved the plan to: tfplan"]
    return story


def wired(story):
    story.saved("terraform_data.tfmend_triggered__cloud_vm__dependent", id="a", input="2026-01-02T00:00:00Z")
    created = {"id": "b", "input": "2026-01-01T00:00:00Z", "triggers_replace": "old"}
    return story.saved("terraform_data.tfmend_created__cloud_vm__dependent", **created)


def unplanned(story):
    story.changes = None
    return story


def without(story, address):
    del story.objects[address]
    return story


def tainted(story):
    story.tainted.add(D)
    return story


def deposed(story):
    story.deposed[D] = story.objects[D]
    return story


def with_receipt(story, settlement):
    (story.folder / ".tfmend/default").mkdir(parents=True, exist_ok=True)
    receipt = {"settlement": settlement, "lineage": "", "serial": None, "time": 1e12}
    (story.folder / ".tfmend/default/record.json").write_text(
        json.dumps({"format_version": 1, "receipts": {D: receipt}})
    )
    return story


def with_next_plan(story, actions):
    story.next_actions = {D: actions}
    return story


def other_fails(story):
    return story.resource("cloud_vm.other", ["update"]).updating("cloud_vm.other").log(FAILED)


def unconfigured(story):
    story.blocks, story.dependencies = {}, {}
    return story


STATUSES = {
    "address_is_garbled": (Status.MISSPELT, lambda s: printed(s.log(FAILED), 'cloud_vm.dependent["***"]')),
    "may_be_another_address_now": (
        Status.MAYBE_RENAMED,
        lambda s: printed(s.resource("cloud_vm.renamed", id="none").log(FAILED), old_id="none"),
    ),
    "absent": (Status.ABSENT, lambda s: without(stranded(s), D).log(FAILED)),
    "tainted": (Status.TAINTED, lambda s: tainted(stranded(s)).log(FAILED)),
    "killed_while_provisioning": (
        Status.HALF_BUILT,
        lambda s: stranded(s).log(f"{D}: Creating...", f"{D}: Provisioning with 'local-exec'...").saved(D, id=new_id()),
    ),
    "id_changed": (Status.NEW_ID, lambda s: stranded(s).saved(D, id=new_id())),
    "old_one_is_deposed": (Status.NEW_BESIDE_OLD, lambda s: deposed(stranded(s, id="name"))),
    "replacement_is_recorded": (Status.NEW_BY_RECORD, lambda s: with_receipt(stranded(s).log(FAILED), "replaced")),
    "logged_create_missed_state": (
        Status.OLD_BESIDE_ORPHAN,
        lambda s: stranded(s).log(f"{D}: Creating...", f"{D}: Creation complete after 1s [id={new_id()}]"),
    ),
    "logged_create": (Status.NEW_IN_LOG, lambda s: stranded(s).created(D, id=s.objects[D]["id"]).log(FAILED)),
    "generated_values_changed": (
        Status.NEW_VALUES,
        lambda s: stranded(s, **PASSWORD).log(FAILED).saved(D, hidden="other-one"),
    ),
    "taint_is_gone": (Status.UNKNOWN, lambda s: with_receipt(stranded(s, id="name").log(FAILED), "tainted")),
    "whole_logs_show_no_create": (Status.OLD, lambda s: stranded(s, id="name").log(FAILED)),
    "generated_values_unchanged": (Status.OLD, lambda s: usual(s, **PASSWORD).saved(T, size="large")),
    "saved_after_its_destroy": (
        Status.NEW_IN_LOG,
        lambda s: stranded(s, FIRST, id="name").destroyed(D).saved(D, id="name").log(FAILED),
    ),
    "summary_counts_every_create": (Status.NEW_IN_LOG, lambda s: usual(s, id="name").saved(T, size="large").log(DONE)),
    "create_may_have_happened": (
        Status.UNKNOWN,
        lambda s: stranded(s, FIRST, id="name").log(f"{D}: Creating...").error(D, "connection reset by peer"),
    ),
    "never_planned": (Status.OLD, lambda s: usual(s, None, id="name").saved(T, size="large")),
    "trigger_has_not_finished": (Status.OLD, lambda s: usual(s, id="name")),
    "outlived_its_triggers_change": (Status.NEW_BY_ORDER, lambda s: usual(s, FIRST, id="name").saved(T, size="large")),
}
GROUNDS = {
    "action_is_unknown": (
        "unknown",
        VerdictReason.UNKNOWN_ACTION,
        lambda s: stranded(s, ["teleport"]).saved(D, id=new_id()).log(FAILED),
    ),
    "replaced": ("done", VerdictReason.STATUS, lambda s: stranded(s).created(D).log(FAILED)),
    "absent_or_tainted": ("pending", VerdictReason.STATUS, lambda s: tainted(stranded(s)).log(FAILED)),
    "new_plan_found_it_gone": (
        "pending",
        VerdictReason.FOUND_GONE,
        lambda s: with_next_plan(stranded(s, id="name"), ["create"]),
    ),
    "neither_old_nor_new": ("unknown", VerdictReason.STATUS, lambda s: stranded(s, id="name")),
    "trigger_may_not_have_fired": (
        "unknown",
        VerdictReason.MAY_NOT_HAVE_FIRED,
        lambda s: s.resource(T, ["teleport"]).resource(D, None, triggers=T),
    ),
    "new_plan_replaces_it": ("pending", VerdictReason.IN_NEW_PLAN, lambda s: with_next_plan(stranded(s), LAST)),
    "may_be_no_longer_needed": (
        "unknown",
        VerdictReason.MAY_BE_NO_LONGER_NEEDED,
        lambda s: with_next_plan(only_printed(usual(s)), ["no-op"]),
    ),
    "new_plan_leaves_it": (
        "lost",
        VerdictReason.NOT_IN_NEW_PLAN,
        lambda s: with_next_plan(usual(s).updating(T).saved(T, size="large").error(T), ["no-op"]),
    ),
    "plan_is_out_of_date": (
        "at_risk",
        VerdictReason.PLAN_OUT_OF_DATE,
        lambda s: (
            stranded(s, forced=["size"], size="large")
            .resource("cloud_vm.x")
            .log(FAILED)
            .saved("cloud_vm.x", id=new_id())
        ),
    ),
    "trigger_fires_again": ("pending", VerdictReason.FIRES_AGAIN, lambda s: other_fails(usual(s))),
    "own_change_forces_it": (
        "pending",
        VerdictReason.OWN_CHANGE,
        lambda s: stranded(s, forced=["size"], size="large").log(FAILED),
    ),
    "trigger_may_fire_again": ("at_risk", VerdictReason.MAY_FIRE_AGAIN, lambda s: usual(s).updating(T).error(T)),
    "own_change_may_force_it": (
        "at_risk",
        VerdictReason.MAYBE_OWN_CHANGE,
        lambda s: stranded(s, forced=["size"], size=LATER).log(FAILED),
    ),
    "only_a_tripwire_shows_it": (
        "at_risk",
        VerdictReason.ONLY_A_TRIPWIRE,
        lambda s: wired(s.resource(T).resource(D, id="old", triggers=T)),
    ),
    "rest_of_plan_is_missing": ("at_risk", VerdictReason.NO_WHOLE_PLAN, lambda s: unplanned(stranded(s).log(FAILED))),
    "trigger_is_not_shown": (
        "at_risk",
        VerdictReason.TRIGGER_NOT_SHOWN,
        lambda s: unconfigured(stranded(s).log(FAILED)),
    ),
}


def judged(story):
    return incident(story.write(), **story.evidence).findings


def take_out(monkeypatch, module, name):
    for table in ("RULES", "RULES_ON_TRIGGERS"):
        with suppress(AttributeError):
            monkeypatch.setattr(module, table, tuple(each for each in getattr(module, table) if each.__name__ != name))


@pytest.mark.parametrize("rule", [each.__name__ for each in (*old_or_new.RULES, *old_or_new.RULES_ON_TRIGGERS)])
def test_old_or_new(rule, story, monkeypatch):
    status, tell = STATUSES[rule]
    tell(story)

    assert [each.status for each in judged(story).replacements] == [status]
    take_out(monkeypatch, old_or_new, rule)
    assert [each.status for each in judged(story).replacements] != [status]


@pytest.mark.parametrize("rule", [each.__name__ for each in rules.RULES])
def test_verdict(rule, story, monkeypatch):
    verdict, ground, tell = GROUNDS[rule]
    tell(story)

    assert [(each.verdict, each.explained.reason) for each in judged(story).replacements] == [(verdict, ground)]
    take_out(monkeypatch, rules, rule)
    assert [each.verdict for each in judged(story).replacements] != [verdict]


@pytest.mark.parametrize("seed", range(25))
def test_the_order_of_questions_changes_nothing(seed, tmp_path):
    rng, story = Random(seed), Story(tmp_path).resource("cloud_vm.n0", ["update"], size="large")
    for number in range(1, 12):
        triggers = ", ".join({f"cloud_vm.n{rng.randrange(max(0, number - 2), number)}" for _ in range(2)})
        story.resource(f"cloud_vm.n{number}", rng.choice([FIRST, FIRST, LAST]), triggers=triggers, id=f"name-{number}")
    found = incident(story.saved("cloud_vm.n0", size=rng.choice(["small", "large"])).write(), **story.evidence)
    timeline, graph = Timeline(found.evidence, found.evidence.state), found.findings.cascade.graph
    (attempt,), addresses = timeline.applies, list(timeline.state.objects)[1:]
    alone = {address: Statuses(timeline, graph).of(address, attempt) for address in addresses}
    for _ in range(4):
        statuses = Statuses(timeline, graph)
        assert {address: statuses.of(address, attempt) for address in rng.sample(addresses, len(addresses))} == alone
