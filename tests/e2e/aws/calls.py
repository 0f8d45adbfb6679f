"""The API calls by which the provider makes, changes and deletes each object of main.tf.

Each is a regular expression for the start of a line in the proxy's record.
"""

from typing import NamedTuple


class Step(NamedTuple):
    """One action of a plan: create, update, delete or read."""

    action: str
    address: str

    def __str__(self) -> str:
        return f"{self.action} {self.address}"


def _parameter(name: str) -> dict[str, str]:
    put = f'PutParameter .*"Name":"{name}","Overwrite":'
    return {"create": f"{put}false", "update": f"{put}true", "delete": f'DeleteParameter .*"{name}"'}


def _named(kind: str, name: str) -> dict[str, str]:
    return {"create": f"Create{kind} .*{name}", "delete": f"Delete{kind} .*{name}"}


def _put(kind: str) -> dict[str, str]:
    return {"create": f"Put{kind} ", "update": f"Put{kind} ", "delete": f"Delete{kind} "}


def _rest(create: str, path: str) -> dict[str, str]:
    return {"create": f"{create} ", "update": f"PATCH{path} ", "delete": f"DELETE{path} "}


_API = r"/restapis/\w+"
_METHOD = rf"{_API}/resources/\w+/methods/GET"

_CALLS = {
    "aws_vpc.depot": _named("Vpc", ""),
    # A subnet is deleted by its id, so these two share a pattern, and the judge expects it twice.
    'aws_subnet.zone["a"]': {"create": "CreateSubnet .*us-east-1a", "delete": "DeleteSubnet "},
    'aws_subnet.zone["b"]': {"create": "CreateSubnet .*us-east-1b", "delete": "DeleteSubnet "},
    "aws_security_group.scanners": _named("SecurityGroup", ""),
    'aws_dynamodb_table.data["parcels"]': _named("Table", '"TableName":"parcels"'),
    'aws_dynamodb_table.data["scans"]': _named("Table", '"TableName":"scans"'),
    "aws_iam_role.tracker": _named("Role", ""),
    "aws_iam_role_policy.access": _put("RolePolicy"),
    "aws_ecr_repository.images": _named("Repository", ""),
    "aws_sns_topic.delivered": _named("Topic", ""),
    "aws_cloudwatch_event_rule.sweep": _put("Rule"),
    "aws_cloudwatch_log_group.pilot[0]": _named("LogGroup", '"pilot"'),
    "aws_cloudwatch_log_group.tracker": _named("LogGroup", '"tracker"') | {"update": "PutRetentionPolicy "},
    "aws_cloudwatch_log_stream.startup": _named("LogStream", ""),
    "aws_ssm_parameter.settings": _parameter("settings"),
    "aws_ssm_parameter.token": _parameter("token"),
    "aws_ssm_parameter.banner": _parameter("banner"),
    "aws_api_gateway_api_key.courier": _rest("POST/apikeys", r"/apikeys/\w+"),
    "aws_api_gateway_rest_api.tracker": _rest("POST/restapis", _API),
    "aws_api_gateway_resource.parcels": _rest(rf"POST{_API}/resources/\w+", rf"{_API}/resources/\w+"),
    "aws_api_gateway_method.list": _rest(f"PUT{_METHOD}", _METHOD),
    "aws_api_gateway_integration.list": _rest(f"PUT{_METHOD}/integration", f"{_METHOD}/integration"),
    "aws_api_gateway_deployment.current": _rest(f"POST{_API}/deployments", rf"{_API}/deployments/\w+"),
    "aws_api_gateway_stage.live": _rest(f"POST{_API}/stages", f"{_API}/stages/live"),
    "data.aws_sns_topic.smoke_test": {"read": "ListTopics "},
}
CALLS = {Step(action, address): call for address, calls in _CALLS.items() for action, call in calls.items()}

FOLLOW_UPS = {
    Step("create", "aws_cloudwatch_log_group.tracker"): "PutRetentionPolicy ",
    Step("create", "aws_security_group.scanners"): "RevokeSecurityGroupEgress ",
    Step("create", "aws_sns_topic.delivered"): "SetTopicAttributes ",
}
"""What a create calls once its object exists. If that fails, the object is tainted."""

CAN_EXIST_TWICE = (
    "aws_vpc",
    "aws_subnet",
    "aws_security_group",
    "aws_api_gateway_api_key",
    "aws_api_gateway_rest_api",
    "aws_api_gateway_resource",
    "aws_api_gateway_deployment",
)
"""The types whose id is generated. A second create of any other type is refused, or writes to the same object."""

READ = "Get|GET/|Describe|List"

TRIGGERS = {
    "aws_api_gateway_api_key.courier": "aws_ssm_parameter.token",
    "aws_api_gateway_deployment.current": "aws_api_gateway_rest_api.tracker",
    "aws_cloudwatch_log_stream.startup": "aws_ssm_parameter.settings",
}
"""Each dependent, and what its replace_triggered_by refers to."""
