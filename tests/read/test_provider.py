import pytest

from tests.support import ROOT
from tfmend.read.provider import read_query, read_schemas

RECORDED = ROOT / "fixtures" / "providers"
QUERY = (RECORDED / "query.jsonl").read_bytes()
TOPICS, QUEUES, POLICIES = "list.aws_sns_topic.two", "list.aws_sqs_queue.none", "list.aws_iam_policy.denied"


def test_the_schemas_say_which_attributes_are_required():
    schemas = read_schemas((RECORDED / "schemas.json").read_bytes())

    assert schemas.identities["aws_iam_role_policy"] == {"account_id": False, "name": True, "role": True}
    assert schemas.list_filters["aws_sns_topic"] == {"region": False}
    assert schemas.list_filters["aws_s3_object"]["bucket"] is True


@pytest.mark.parametrize("output", [b"", b"not JSON", b"[]", b"{}"])
def test_output_that_cannot_be_read_gives_no_schemas_and_no_lists(output):
    assert (read_schemas(output), read_query(output)) == (({}, {}), {})


def test_each_listed_object_has_its_identity_and_its_values():
    topics = read_query(QUERY)[TOPICS]

    assert sorted(topic.resource_object["name"] for topic in topics) == ["alerts", "orders"]
    assert [topic.identity for topic in topics] == [{"arn": topic.resource_object["arn"]} for topic in topics]


def test_an_empty_list_is_an_answer_and_a_denied_one_is_not():
    lists = read_query(QUERY)

    assert POLICIES.encode() in QUERY
    assert (lists[QUEUES], POLICIES in lists) == ([], False)


def test_a_list_that_is_cut_off_is_no_answer():
    lines = [line for line in QUERY.splitlines() if not (b"list_complete" in line and TOPICS.encode() in line)]

    assert read_query(b"\n".join(lines)).keys() == {QUEUES}


def test_the_lines_of_a_wrapper_are_passed_over():
    assert read_query(b"Starting\n" + QUERY + b"::debug::exitcode: 1\n") == read_query(QUERY)
