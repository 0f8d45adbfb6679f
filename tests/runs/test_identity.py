"""An object is known by what its provider made up."""

import msgspec
import pytest

from tests.story import FAILED, LAST
from tfmend.read.address import parse_address
from tfmend.read.state import State, StateObject
from tfmend.runs.identity import ObjectVersion, Sameness, compare, provider_generated

T, D = "cloud_vm.trigger", "cloud_vm.dependent"
KEY = "-----BEGIN PRIVATE KEY-----\nabc"


@pytest.mark.parametrize(
    ("attributes", "sensitive", "names"),
    [
        ({"id": "none", "result": "pin1"}, ["result"], ("result",)),
        ({"id": "none", "result": "aB3$kQ9zLm2X"}, [], ("result",)),
        ({"id": "da39a3ee5e6b4b0d3255bfef95601890afd80709", "pem": KEY}, [], ("pem",)),
        ({"id": "ci", "name": "ci", "create_date": "2031-01-02T03:04:05Z"}, [], ("create_date",)),
        ({"id": "i-0a1b2c3d4e5f67890", "result": "pin1"}, ["result"], ("id",)),
        ({"id": "logs", "name": "logs", "zone_id": "Z3AQBSTGFYJSTF", "modified": "2031-01-02T03:04:05Z"}, [], ()),
        (
            {"id": "fn", "name": "fn", "code": "GcwC8m30PMVxvJ7XsMTSkiSj7CKVKSgcwC8m30PMVxv=", "etag": "aB3kQ9zLm2Xy"},
            [],
            (),
        ),
        ({"id": "none", "name": "open-sesame", "copy": "x open-sesame"}, ["copy"], ()),
        ({"id": "5577006791947779410", "seed": "a"}, [], ()),
    ],
)
def test_which_values_a_replacement_is_sure_to_change(attributes, sensitive, names):
    assert provider_generated(attributes, attributes.keys() & {"name", "seed"}, sensitive) == names


@pytest.mark.parametrize(
    ("id_", "new", "updated", "sameness"),
    [
        ("none", {"a": "1", "b": "2"}, True, Sameness.SAME),
        ("none", {"a": "3", "b": "4"}, False, Sameness.OTHER),
        ("none", {"a": "3", "b": "4"}, True, Sameness.OTHER),
        ("none", {"a": "3", "b": "2"}, False, Sameness.UNKNOWN),
        ("vault-1", {"a": "3", "b": "4"}, False, Sameness.UNKNOWN),
    ],
)
def test_a_difference_proves_nothing_that_a_refresh_could_cause(id_, new, updated, sameness):
    def version(**values):
        item = StateObject(id_, False, (), msgspec.Raw(msgspec.json.encode({"id": id_, **values})), ())
        return ObjectVersion(parse_address(D), item, State("", {}, {}))

    assert compare(version(a="1", b="2", size=1), version(**new, size=1 + updated), ("a", "b")) is sameness


@pytest.fixture
def passwords(story):
    story.resource(T, ["update"], size="large").resource("cloud_vm.unrelated", id="none", before={"hidden": "unused1"})
    story.resource(D, LAST, triggers=T, id="none", before={"hidden": "its-own"}, made_up=["hidden"])
    return story.updated(T, size="large").log(FAILED)


@pytest.mark.parametrize("address", ["cloud_vm.renamed", f'{D}["key"]'])
def test_a_password_is_followed_by_its_value(passwords, address):
    passwords.objects[address] = passwords.objects.pop(D)
    assert passwords.verdicts() == {address: "lost"}


def test_another_password_is_not_taken_for_one_that_left_state(passwords):
    del passwords.objects[D]
    passwords.objects["cloud_vm.newer"] = {"id": "none", "hidden": "third-secret"}
    assert passwords.verdicts() == {D: "pending"}


def test_a_deposed_password_is_no_twin_of_the_new_one(passwords):
    passwords.deposed[D] = passwords.objects[D]
    assert passwords.saved(D, hidden="new-secret").report()["retry_is_safe"]
