"""What two states prove, and what a refresh or a move only makes look like a change. `d` is triggered by `t`."""

import json

import pytest

from tests.history.test_audit import D, audit, commit, started
from tests.story import new_id
from tests.support import run, verdicts
from tests.versions import Versions, block
from tfmend.read.address import parse_address
from tfmend.read.config.modules import Config, Module
from tfmend.read.config.moves import pending_moves

LOST, UNKNOWN, UNSEEN, NOTHING = "lost", "unknown", "unseen", None


def outcome(past):
    found = audit(past)
    return next(iter(verdicts(found).values()), UNSEEN if found["coverage"]["unseen"] else NOTHING)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"size": [{"gb": 1, "tags": None}]}, {"size": [{"gb": 1, "tags": {}}]}, NOTHING),
        ({"size": None}, {"size": "large"}, UNSEEN),
        ({"size": [{"gb": 1, "iops": None}]}, {"size": [{"gb": 1, "iops": 3}]}, UNSEEN),
        ({"size": [{"gb": 1, "iops": None}]}, {"size": [{"gb": 2, "iops": 3}]}, LOST),
        ({"size": {"a": "1"}}, {"size": {"a": "1", "b": "2"}}, LOST),
        ({"size": "large"}, {"size": None}, LOST),
        ({"tags_all": {"cost": "1"}}, {"tags_all": {"cost": "2"}}, LOST),
        ({"tags": {"a": "1"}, "tags_all": {"a": "1"}}, {"tags": {"a": "2"}, "tags_all": {"a": "2"}}, NOTHING),
        ({"note": "set"}, {"note": None}, UNKNOWN),
        ({"rules": ["attached"]}, {"rules": []}, UNSEEN),
    ],
)
def test_a_refresh_is_not_a_change(tmp_path, before, after, expected):
    assert outcome(started(tmp_path, trigger=before).put("t", **after).save()) == expected


@pytest.mark.parametrize(("edit", "expected"), [("# elsewhere\n", UNSEEN), ("", LOST)])
def test_an_edit_to_its_block_makes_a_first_value_a_change(tmp_path, edit, expected):
    past = started(tmp_path, trigger={"size": None})
    commit(past, 0)
    commit(
        past.configure(edit, block("t").replace("var.x", "var.x" if edit else "var.y"), block("d", "cloud_vm.t")), 1.5
    )
    assert outcome(past.put("t", size="large").save()) == expected


@pytest.mark.parametrize(("type_", "expected"), [("cloud_vm_size", UNSEEN), ("cloud_disk", LOST)])
def test_a_value_that_a_part_of_the_resource_sets_is_no_change(tmp_path, type_, expected):
    past = started(tmp_path).put("t", size="large").put("part", ["t"], size="large").save()
    state = json.loads(past.path(2).read_text())
    state["resources"][-1]["type"] = type_
    past.path(2).write_text(json.dumps(state))
    assert outcome(past) == expected


def test_an_id_built_from_an_argument_shows_no_replacement(tmp_path):
    table = "rtb-235c7cd247c566be6"
    past = started(tmp_path, dependent={"id": f"r-{table}324667728", "size": table})
    assert outcome(past.put("t", size="large").save()) == UNKNOWN


@pytest.mark.parametrize("is_targeted", [False, True])
def test_what_is_destroyed_first_and_leaves_no_trace_is_unverifiable_unless_targeting_shows(tmp_path, is_targeted):
    past = Versions(tmp_path).configure(block("t"), block("d", "cloud_vm.t"), block("e", "cloud_vm.t"))
    past.destroyed_first = {"d", "e"}
    past.put("t").put("d", ["t"], id="name").put("e", ["t"]).save()
    found = audit(past.put("t", size="large").put("e", **{} if is_targeted else {"id": new_id()}).save())
    expected = ({D: UNKNOWN, "cloud_vm.e": LOST}, []) if is_targeted else ({}, [D])
    assert (verdicts(found), found["unverifiable"]) == expected


@pytest.mark.parametrize(("is_same", "expected"), [(True, LOST), (False, NOTHING)])
def test_an_object_that_is_imported_again_is_as_old_as_it_was(tmp_path, is_same, expected):
    past = started(tmp_path).put("t", size="large").save()
    old = past.objects.pop("d")
    assert outcome(past.save().save().put("d", **old if is_same else {}).save()) == expected


def test_a_rule_on_another_branch_may_have_been_applied(tmp_path):
    past = started(tmp_path).put("t", size="large").save()
    commit(past.configure(block("t"), block("d")), 0)
    run("git", "checkout", "-b", "feature", cwd=tmp_path)
    commit(past.configure(block("t"), block("d", "cloud_vm.t")), 1.5)
    run("git", "checkout", "-", cwd=tmp_path)
    commit(past.configure(block("t"), block("d"), "# unrelated\n"), 3)
    commit(past.configure(block("t"), block("d", "cloud_vm.t")), 4)
    assert outcome(past) == UNKNOWN


def test_a_checkout_that_begins_after_the_change_cannot_date_the_rule(tmp_path):
    past = started(tmp_path).put("t", size="large").save()
    assert outcome(past) == LOST
    commit(past, 9)
    assert outcome(past) == UNKNOWN


@pytest.mark.parametrize(("trigger", "dependent"), [("u", "d"), ("t", "e"), ("u", "e")])
def test_a_move_that_is_not_applied_yet_hides_no_loss(tmp_path, trigger, dependent):
    moves = (
        f"moved {{\nfrom = cloud_vm.{a}\nto = cloud_vm.{b}\n}}\n"
        for a, b in (("t", trigger), ("d", dependent))
        if a != b
    )
    past = started(tmp_path).put("t", size="large").save()
    assert verdicts(audit(past.configure(block(trigger), block(dependent, f"cloud_vm.{trigger}"), *moves))) == {D: LOST}


@pytest.mark.parametrize(
    ("root", "inner", "old", "new"),
    [
        ([("a.b", "a.c"), ("a.c", "a.d")], [], 'a.b["x.y"]', 'a.d["x.y"]'),
        ([("a.b[0]", 'a.b["x"]')], [], "a.b[0]", 'a.b["x"]'),
        ([("a.b", "module.m.a.b")], [("a.b", "a.c")], "a.b", "module.m.a.c"),
        ([("module.n", "module.m")], [("a.b", "a.c")], "module.n[1].a.b", "module.m[1].a.c"),
        ([("a.b", "a.c")], [], "a.bb", None),
        ([("a.b", "a.c")], [], "module.m.a.b", None),
    ],
)
def test_where_moved_blocks_lead(root, inner, old, new):
    def module(moves):
        return Module(".", {"main.tf": "".join(f"moved {{\nfrom = {a}\nto = {b}\n}}\n" for a, b in moves).encode()})

    found = pending_moves(Config(".", {(): module(root), ("m",): module(inner)}, {}), {parse_address(old)})
    assert list(map(str, found.values())) == [new] * bool(new)
