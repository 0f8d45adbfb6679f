import pytest

from tfmend.read.plan.plan import details_of
from tfmend.read.provider import Listed
from tfmend.read.values import UNKNOWN
from tfmend.recover.adoption.matching import conflicts_in, known_values, matches_among

VPC = {"cidr_block": "10.7.0.0/16", "dns": True, "tenancy": "default", "tags_all": {"stage": "live"}}
ARGUMENTS = {"cidr_block", "dns", "recovery_window", "timeouts"}


def fit(actual, planned=VPC):
    """Returns "exact", the attributes in which a near match differs, or None for another object."""
    exact, near = matches_among([Listed("list.aws_vpc.all", {}, actual)], planned, ARGUMENTS)
    return "exact" if exact else near[0][1] if near else None


@pytest.mark.parametrize(
    ("differences", "expected"),
    [
        pytest.param({"id": "vpc-1"}, "exact", id="a value that the plan does not know"),
        pytest.param({"cidr_block": "10.8.0.0/16"}, None, id="another range"),
        pytest.param({"tags_all": {"stage": "test"}}, None, id="another environment's default tags"),
        pytest.param({"tags_all": {"stage": "live", "team": "theirs"}}, None, id="one more tag"),
        pytest.param({"tags_all": None}, None, id="no tags"),
        pytest.param({"dns": False}, ("dns",), id="a flag that a second call sets"),
        pytest.param({"tenancy": "shared"}, ("tenancy",), id="a default that the service spells differently"),
        pytest.param({"dns": False, "cidr_block": "10.8.0.0/16"}, None, id="such a flag and another range"),
    ],
)
def test_an_object_matches_only_with_every_planned_value(differences, expected):
    assert fit(VPC | differences, VPC | {"id": UNKNOWN}) == expected


def test_what_only_the_state_holds_is_not_compared():
    assert fit(VPC, VPC | {"recovery_window": 7, "timeouts": {"create": "5m"}}) == "exact"


def test_twins_are_both_returned():
    twins = [Listed("list.aws_vpc.all", {"id": id_}, VPC | {"id": id_}) for id_ in ("vpc-1", "vpc-2")]

    assert matches_among(twins, VPC, ARGUMENTS) == (twins, [])


@pytest.mark.parametrize("role", [UNKNOWN, None, ""])
def test_an_identity_needs_each_required_value(role):
    identity = {"name": True, "role": True, "region": False}

    assert known_values({"name": "logs", "role": role}, identity) is None
    assert known_values({"name": "logs", "role": "app", "region": role, "other": 1}, identity) == {
        "name": "logs",
        "role": "app",
    }


@pytest.mark.parametrize(
    ("has", "planned", "conflicts"),
    [
        pytest.param({"days": 365}, {"days": 7}, ("days",), id="overwritten"),
        pytest.param({"days": 365}, {"days": None}, ("days",), id="an argument that is cleared"),
        pytest.param({"tags": {"team": "theirs"}}, {"tags": None}, ("tags",), id="a stranger's tags are removed"),
        pytest.param({"days": None}, {"days": 7}, (), id="not set yet"),
        pytest.param({"revision": "a"}, {"revision": UNKNOWN}, (), id="computed again"),
    ],
)
def test_a_conflict_is_a_value_that_the_plan_would_overwrite(has, planned, conflicts):
    assert conflicts_in(details_of(has, planned), {"days"}) == conflicts
