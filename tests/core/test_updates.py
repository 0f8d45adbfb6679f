"""What became of an update that failed, and the other things that a failure leaves in silence."""

import json

import msgspec
import pytest

from tests.story import LATER
from tfmend.read.address import parse_address
from tfmend.read.state import read_state
from tfmend.recover.planning.rewinding import OldValues, RewindBlocker, rewind_blocker, rewound

DB = "cloud_db.main"


def updates(story, **evidence):
    return [(each["verdict"], each["attributes"]) for each in story.report(**evidence)["updates"]]


def operations(story):
    return [each["operation"] for each in story.report()["steps"]]


@pytest.fixture
def refused(story):
    story.resource(DB, ["update"], before={"key": 1}, key=2, size="large").updating(DB).error(DB, "AccessDenied")
    return story


def test_an_update_that_state_did_not_take_is_no_debt(refused):
    assert (updates(refused), refused.report()["retry_is_safe"]) == ([], True)


def test_one_that_it_took_is_at_risk_until_a_plan_is_seen(refused):
    refused.saved(DB, key=2, size="large")
    assert updates(refused) == [("at_risk", ["size", "key"])]
    assert (refused.report()["hazards"], operations(refused)[:2]) == (["at_risk"], ["rewind", "plan"])


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        (["no-op"], ("lost", ["size", "key"])),
        (["update"], ("lost", ["key"])),
        (["create"], ("pending", ["size", "key"])),
    ],
)
def test_a_fresh_plan_settles_each_attribute(refused, actions, expected):
    refused.saved(DB, key=2, size="large").next_actions = {DB: actions}
    assert updates(refused) == [expected]


def test_it_is_pending_if_the_plan_has_it_all_again(refused):
    refused.saved(DB, size="large").next_actions = {DB: ["update"]}
    assert (updates(refused), "rewind" in operations(refused)) == ([("pending", ["size"])], False)


@pytest.mark.parametrize("values", [{"key": 3, "size": "huge"}, {"key": 2, "id": "vm-0123456789ab"}])
def test_a_later_change_or_replacement_ends_it(refused, values):
    refused.resource("cloud_vm.bystander")
    assert [verdict for verdict, _ in updates(refused.saved(DB, **values))] == ["done"]


def test_a_value_that_the_provider_saved_otherwise_does_not_stop_the_rewind_of_the_rest(refused):
    refused.saved(DB, key=2, size="huge")
    assert (updates(refused), operations(refused)[0]) == ([("at_risk", ["key"])], "rewind")


def test_a_value_that_came_from_another_resource_counts(story):
    story.resource(DB, ["update"], before={"key": "old"}, key=LATER).updating(DB).error(DB).saved(DB, key="new")
    assert updates(story) == [("at_risk", ["key"])]


def test_the_error_alone_warns(story):
    story.resource(DB).error(DB, "updating DB Instance (main): AccessDenied")
    assert updates(story, plan=None) == [("at_risk", [])]


def test_a_log_without_its_errors_warns(story):
    story.resource(DB, ["update"], size="large").updating(DB).saved(DB, size="large")
    assert updates(story) == [("at_risk", ["size"])]


def test_a_create_with_no_answer_that_a_retry_made_again_may_have_left_a_duplicate(story):
    story.resource(DB, ["create"]).log(f"{DB}: Creating...").error(DB, "timeout while waiting for state")
    (story.folder / "first.log").write_text("\n".join(story.lines))
    story.lines = []
    story.created(DB).log("", "Apply complete! Resources: 1 added, 0 changed, 0 destroyed.")
    assert [each["kind"] for each in story.report(plan=None, logs=["first.log", "apply.log"])["leftovers"]] == [
        "orphan"
    ]


@pytest.mark.parametrize(("saved", "kinds"), [("large", ["output"]), ("small", [])])
def test_an_output_can_be_ahead_of_its_object(story, saved, kinds):
    story.resource(DB, ["update"], size="large").resource("cloud_vm.gate", ["create"])
    story.blocks["output"] = f'output "size" {{\n  value = "is ${{{DB}.size}}"\n}}\n'
    story.log("cloud_vm.gate: Creating...").error("cloud_vm.gate", "AccessDenied").write()
    state = json.loads((story.folder / "state.json").read_text())
    state["values"]["outputs"] = {"size": {"value": f"is {saved}"}}
    (story.folder / "outputs.json").write_text(json.dumps(state))
    assert [each["kind"] for each in story.report(state="outputs.json")["leftovers"]] == kinds


def raw_state(key, version=0, marks=()):
    instances = [
        {
            "index_key": 0,
            "schema_version": version,
            "attributes": {"id": "a", "key": key},
            "sensitive_attributes": marks,
        },
        {"index_key": 0, "deposed": "00000001", "attributes": {"id": "z", "key": key}},
        {"index_key": 1, "attributes": {"id": "b", "key": key, "exact": msgspec.Raw(b"0.100000000000000000001")}},
    ]
    resource = {"mode": "managed", "type": "cloud_db", "name": "main", "instances": instances}
    return msgspec.json.encode({"version": 4, "serial": 7, "later": [], "resources": [resource]})


def first_of(state):
    return read_state("state", state).objects[parse_address(f"{DB}[0]")]


def test_a_rewind_leaves_every_other_byte_and_keeps_an_old_secret_hidden():
    marks = [[{"type": "get_attr", "value": "key"}]]
    old = OldValues(first_of(raw_state("old", marks=marks)), ["key"])
    expected = raw_state("new", marks=marks).replace(b'"new"', b'"old"', 1).replace(b'"serial":7', b'"serial":8')
    assert rewound(raw_state("new"), {parse_address(f"{DB}[0]"): old}) == expected


@pytest.mark.parametrize(("version", "expected"), [(0, None), (1, RewindBlocker.OTHER_SCHEMA)])
def test_another_schema_version_is_refused(version, expected):
    assert (
        rewind_blocker(OldValues(first_of(raw_state("old")), ["key"]), first_of(raw_state("new", version))) is expected
    )


@pytest.mark.parametrize(
    ("values", "verdict"), [({}, "done"), ({"key_wo_version": 2}, "unknown"), ({"hidden": "s3cret-value"}, "unknown")]
)
def test_a_later_update_of_unnamed_attributes_may_not_have_sent_an_unreadable_value(story, values, verdict):
    story.resource(DB, before=values).updating(DB).error(DB, "AccessDenied")
    (story.folder / "first.log").write_text("\n".join(story.lines))
    story.lines = []
    story.updated(DB).log("", "Apply complete! Resources: 0 added, 1 changed, 0 destroyed.")
    assert updates(story, plan=None, logs=["first.log", "apply.log"]) == [(verdict, [])]


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("new", None),
        ({"value": "new", "type": "string"}, RewindBlocker.UNTYPED),
        ([{"inner": {"value": "new", "type": "string"}}], RewindBlocker.UNTYPED),
        ({"type": "gp3", "size": 8}, None),
    ],
)
def test_a_dynamic_value_is_not_rewound_without_its_type(key, expected):
    shown = msgspec.structs.replace(first_of(raw_state("old")), creates_first=None)  # as from `show -json`
    live = msgspec.structs.replace(first_of(raw_state(key)), applies_as_planned=False)
    assert rewind_blocker(OldValues(shown, ["key"]), live) is expected
