"""The id with which an object can be imported, from a log, an error, or the planned values.

Where a provider has identity schemas or can list its objects, recover/adoption/ asks the provider instead. The tables
here are for reports, which run no engine, and for engines that have neither.
"""

from collections.abc import Mapping
from string import Formatter
from typing import Any

from tfmend.lazy import pattern
from tfmend.read.log.run import Diagnostic

_STATE_ONLY_PROVIDERS = ("terraform", "null", "random", "tls", "time", "local")

# The "already exists" errors of the Azure and Google providers quote the whole import id.
_WHOLE_ID = pattern(
    r"""(?:[Aa] resource with the ID "|The resource ')([^"'\s]{1,2000})["'] already exists"""
    r"|(?:Resource|Service account) (projects/[^\s,]{1,2000}) already exists"
)
# The AWS provider puts the object's name in brackets, as in "creating IAM Role (deploy): ...".
_CREATING = pattern(r"[Cc]reating [\w ]{1,80}+\(([^()\s]{1,500}+)\):")
# Once the object exists, its id stands there, as in "waiting for EC2 Subnet (subnet-0f92) create: ...".
_IN_BRACKETS = pattern(r"^[^():]{1,120}+\(([^()\s]{1,500}+)\)")
_KUBERNETES_NAME = pattern(r'\w "([\w.:-]{1,253}+)" already exists')

# The resource types whose import id is made of their own attributes, listed under the form of that id. {id} is the id
# that the log prints. Any other type is taken to be imported by that id alone.
# fmt: off
_TYPES_BY_ID_FORM = {
    "{name}": (
        "aws_iam_role", "aws_iam_user", "aws_iam_group", "aws_iam_instance_profile", "aws_cloudwatch_log_group",
        "aws_ecr_repository", "aws_dynamodb_table", "aws_kms_alias", "aws_ssm_parameter", "aws_db_subnet_group",
        "aws_db_parameter_group", "aws_rds_cluster_parameter_group", "aws_elasticache_subnet_group", "aws_eks_cluster",
        "aws_elasticache_parameter_group", "aws_autoscaling_group", "aws_launch_configuration", "aws_athena_workgroup",
        "aws_cloudformation_stack", "aws_codebuild_project", "aws_backup_vault", "google_storage_bucket",
        "github_repository", "aws_cloudwatch_event_rule",
    ),
    "{bucket}": ("aws_s3_bucket",),
    "{function_name}": ("aws_lambda_function",),
    "{key_name}": ("aws_key_pair",),
    "{identifier}": ("aws_db_instance",),
    "{cluster_identifier}": ("aws_rds_cluster", "aws_redshift_cluster"),
    "{replication_group_id}": ("aws_elasticache_replication_group",),
    "{project_id}": ("google_project",),
    "{role}:{name}": ("aws_iam_role_policy",),
    "{role}/{policy_arn}": ("aws_iam_role_policy_attachment",),
    "{log_group_name}:{name}": ("aws_cloudwatch_log_stream",),
    "{rest_api_id}/{id}": ("aws_api_gateway_resource", "aws_api_gateway_deployment"),
    "{rest_api_id}/{stage_name}": ("aws_api_gateway_stage",),
    "{rest_api_id}/{resource_id}/{http_method}": ("aws_api_gateway_method", "aws_api_gateway_integration"),
}
# fmt: on
_ID_FORM = {type_: form for form, types in _TYPES_BY_ID_FORM.items() for type_ in types}
_ID_DIFFERS_FROM_LOG = {type_ for type_, form in _ID_FORM.items() if form.count("{") > 1}
_CLUSTER_WIDE = ("namespace", "cluster_role", "cluster_role_binding", "storage_class", "persistent_volume")
"""The Kubernetes kinds that have no namespace, and so are imported by their name alone."""


def exists_only_in_state(type_: str) -> bool:
    """Whether no service holds objects of this type, so that a lost one is simply made again.

    Such an object must never be imported: `import random_password.db none` makes the password the word "none".
    """
    return type_.partition("_")[0] in _STATE_ONLY_PROVIDERS


def argument_that_is_the_id(type_: str) -> str | None:
    """The argument that is known to become the type's `id`. If a block sets it, a replacement keeps the id."""
    # A database is imported by its identifier, but since version 5 of the AWS provider its id is generated.
    return _ID_FORM[type_].strip("{}") if _is_imported_by_name(type_) and type_ != "aws_db_instance" else None


def import_id(type_: str, planned: Mapping[str, Any], logged_id: str | None = None) -> str | None:
    """The import id of an object, from its planned values and its id in the log. None if those do not give it."""
    if type_ == "helm_release":
        return _namespaced_id(planned)
    if logged_id is None and type_.startswith("kubernetes_"):
        return _kubernetes_id(type_, planned)
    form = _ID_FORM.get(type_, "{id}")
    known = {**planned, "id": logged_id}
    parts = {name: _string_at(known, name) for _, name, _, _ in Formatter().parse(form) if name}
    if all(parts.values()):
        return form.format_map(parts)
    return logged_id if type_ not in _ID_DIFFERS_FROM_LOG else None


def import_id_in(error: Diagnostic, type_: str, planned: Mapping[str, Any]) -> str | None:
    """The import id of an object that "already exists", from the error or from the planned values."""
    text = f"{error.summary} {error.detail}"
    if quoted_id := _WHOLE_ID.search(text):
        return quoted_id[1] or quoted_id[2]
    if id_ := import_id(type_, planned):
        return id_
    is_a_name = _is_imported_by_name(type_)
    named = _CREATING.search(error.summary) if is_a_name else _is_cluster_wide(type_) and _KUBERNETES_NAME.search(text)
    return named[1] if named else None


def id_mentioned_in(error: Diagnostic) -> str | None:
    """What may be the id of the object whose create failed with this error. It may also be a name, or a parent's."""
    mentioned = _IN_BRACKETS.search(error.summary)
    return mentioned[1] if mentioned else None


def _is_imported_by_name(type_: str) -> bool:
    return _ID_FORM.get(type_, "").count("{") == 1


def _is_cluster_wide(type_: str) -> bool:
    return type_.startswith("kubernetes_") and type_.removeprefix("kubernetes_").removesuffix("_v1") in _CLUSTER_WIDE


def _kubernetes_id(type_: str, planned: Mapping[str, Any]) -> str | None:
    blocks = planned.get("metadata")
    metadata = blocks[0] if isinstance(blocks, list) and blocks and isinstance(blocks[0], dict) else {}
    return _string_at(metadata, "name") if _is_cluster_wide(type_) else _namespaced_id(metadata)


def _namespaced_id(values: Mapping[str, Any]) -> str | None:
    namespace, name = _string_at(values, "namespace"), _string_at(values, "name")
    return f"{namespace}/{name}" if namespace and name else None


def _string_at(values: Mapping[str, Any], name: str) -> str | None:
    value = values.get(name)
    return value if isinstance(value, str) else None
