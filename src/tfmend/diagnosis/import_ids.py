"""The id under which an object that exists already can be imported."""

from collections.abc import Mapping
from typing import Any

from tfmend.evidence.log.model import Diagnostic
from tfmend.lazy import pattern

_WHOLE_ID = pattern(
    r"""(?:[Aa] resource with the ID "|The resource ')([^"'\s]{1,2000})["'] already exists"""
    r"|(?:Resource|Service account) (projects/[^\s,]{1,2000}) already exists"
)
# The AWS provider puts the name in brackets after the action.
_CREATING = pattern(r"[Cc]reating [\w ]{1,80}+\(([^()\s]{1,500}+)\):")
_KUBERNETES_NAME = pattern(r'\w "([\w.:-]{1,253}+)" already exists')

# By the argument that is the import id. Many other types go by an ARN or a generated id, which the name does not give.
# fmt: off
_BY_ARGUMENT = {
    "name": (
        "aws_iam_role", "aws_iam_user", "aws_iam_group", "aws_iam_instance_profile", "aws_cloudwatch_log_group",
        "aws_ecr_repository", "aws_dynamodb_table", "aws_kms_alias", "aws_ssm_parameter", "aws_db_subnet_group",
        "aws_db_parameter_group", "aws_rds_cluster_parameter_group", "aws_elasticache_subnet_group", "aws_eks_cluster",
        "aws_elasticache_parameter_group", "aws_autoscaling_group", "aws_launch_configuration", "aws_athena_workgroup",
        "aws_cloudformation_stack", "aws_codebuild_project", "aws_backup_vault", "google_storage_bucket",
        "github_repository",
    ),
    "bucket": ("aws_s3_bucket",),
    "function_name": ("aws_lambda_function",),
    "key_name": ("aws_key_pair",),
    "identifier": ("aws_db_instance",),
    "cluster_identifier": ("aws_rds_cluster", "aws_redshift_cluster"),
    "replication_group_id": ("aws_elasticache_replication_group",),
    "project_id": ("google_project",),
}
# fmt: on
_ARGUMENT = {type_: argument for argument, types in _BY_ARGUMENT.items() for type_ in types}
_CLUSTER_WIDE = ("namespace", "cluster_role", "cluster_role_binding", "storage_class", "persistent_volume")


def import_id(type_: str, error: Diagnostic, planned: Mapping[str, Any]) -> str | None:
    text = f"{error.summary} {error.detail}"
    if whole := _WHOLE_ID.search(text):
        return whole[1] or whole[2]
    if type_ in _ARGUMENT:
        named = _CREATING.search(error.summary)
        return _text(planned, _ARGUMENT[type_]) or (named[1] if named else None)
    if type_ == "helm_release":
        return _in_namespace(planned)
    return _in_kubernetes(type_, text, planned) if type_.startswith("kubernetes_") else None


def _in_kubernetes(type_: str, text: str, planned: Mapping[str, Any]) -> str | None:
    blocks = planned.get("metadata")
    metadata = blocks[0] if isinstance(blocks, list) and blocks and isinstance(blocks[0], dict) else {}
    if type_.removeprefix("kubernetes_").removesuffix("_v1") not in _CLUSTER_WIDE:
        return _in_namespace(metadata)
    named = _KUBERNETES_NAME.search(text)
    return _text(metadata, "name") or (named[1] if named else None)


def _in_namespace(values: Mapping[str, Any]) -> str | None:
    namespace, name = _text(values, "namespace"), _text(values, "name")
    return f"{namespace}/{name}" if namespace and name else None


def _text(values: Mapping[str, Any], name: str) -> str | None:
    value = values.get(name)
    return value if isinstance(value, str) else None
