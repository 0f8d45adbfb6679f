import pytest

from tfmend.failures.import_ids import exists_only_in_state, id_mentioned_in, import_id
from tfmend.read.log.run import Diagnostic
from tfmend.read.values import UNKNOWN


@pytest.mark.parametrize(
    ("type_", "planned", "logged", "expected"),
    [
        ("aws_vpc", {}, "vpc-1", "vpc-1"),
        ("aws_vpc", {"id": "stale"}, None, None),
        ("aws_iam_role", {"name": "app"}, None, "app"),
        ("aws_iam_role", {"name": UNKNOWN}, "app-2027", "app-2027"),
        ("aws_iam_role_policy", {"role": "app", "name": "logs"}, None, "app:logs"),
        ("aws_iam_role_policy_attachment", {"role": "app", "policy_arn": UNKNOWN}, "app-2027", None),
        ("aws_api_gateway_resource", {"rest_api_id": "api"}, "abc", "api/abc"),
        ("helm_release", {"namespace": "web", "name": "app"}, "app", "web/app"),
        ("kubernetes_service_v1", {"metadata": [{"namespace": "web", "name": "app"}]}, None, "web/app"),
        ("kubernetes_namespace_v1", {"metadata": [{"name": "web"}]}, None, "web"),
        ("kubernetes_service_v1", {"metadata": UNKNOWN}, None, None),
    ],
)
def test_an_import_id_is_whole_or_missing(type_, planned, logged, expected):
    assert import_id(type_, planned, logged) == expected


def test_only_the_providers_with_no_service_exist_only_in_the_state():
    in_state = ["terraform_data", "null_resource", "random_password", "tls_private_key", "time_sleep", "local_file"]
    in_a_service = ["aws_vpc", "timescale_service", "localstack_bucket"]

    assert list(filter(exists_only_in_state, in_state + in_a_service)) == in_state


@pytest.mark.parametrize(
    ("summary", "expected"),
    [
        ("waiting for EC2 Subnet (subnet-0f92) create: timeout (last state: pending)", "subnet-0f92"),
        ("creating EC2 Subnet: the call failed (RequestTimeout)", None),
        ("creating Queue (two words): denied", None),
    ],
)
def test_only_a_word_in_brackets_before_the_first_colon_may_be_the_id(summary, expected):
    assert id_mentioned_in(Diagnostic(summary)) == expected
