"""Objects that exist, or may, and that state does not know."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tfmend.failures.causes.classify import classify, errors_of
from tfmend.failures.causes.signatures import Cause
from tfmend.failures.kinds import Leftover, Situation
from tfmend.lazy import pattern
from tfmend.read.address import Address
from tfmend.read.log.run import Diagnostic, Ending, Run, Verb
from tfmend.read.plan.plan import Action, Change, Coverage, Reason
from tfmend.read.state import State, StateObject
from tfmend.read.values import is_masked
from tfmend.runs.evidence import Apply, Evidence, RecordedAs
from tfmend.runs.identity import looks_generated
from tfmend.runs.progress import Progress, logged, progress_of

_STATE_ONLY_TYPES = ("terraform_data", "null_resource")  # they have no object to orphan


def orphans_of(evidence: Evidence, mask: Callable[[str], str]) -> Iterator[Leftover]:
    created_later: dict[Address, Progress] = {}
    for apply in reversed(evidence.applies):
        run = apply.run if apply.run and not apply.run.is_from_note else None  # the note has its own list
        for orphan in _of_run(apply, run, evidence.state, created_later) if run else ():
            if orphan.situation is Situation.MAYBE_CREATED_TWICE and _is_dealt_with(orphan, apply, evidence):
                continue
            superseded = evidence.applies[-1].applied_all or evidence.is_all_done
            yield _with_import(orphan._replace(superseded=superseded), evidence.state, mask)


def _is_dealt_with(orphan: Leftover, apply: Apply, evidence: Evidence) -> bool:
    recorded = evidence.recorded_work.get(orphan.address) if orphan.address else None
    is_accepted_since = (
        recorded is not None and recorded.recorded_as is RecordedAs.ACCEPTED and recorded.covers(apply.plan)
    )
    return is_accepted_since or apply in evidence.seen_finished


def _of_run(apply: Apply, run: Run, state: State | None, created_later: dict[Address, Progress]) -> Iterator[Leftover]:
    taken = (each for each in errors_of(run) if classify(each).cause is Cause.ALREADY_EXISTS)
    refused = {each.address: each for each in taken if classify(each).is_own_object}
    creates = [each for each in logged(apply) if each.step(Verb.CREATE)]
    # With no progress lines, "already exists" shows a create, unless state has the object.
    unlogged = (each for each in refused if each and each.mode == "managed" and each not in run.operations)
    creates += [progress_of(apply, each) for each in unlogged if not (state and each in state.objects)]
    for each in (each for each in creates if each.address.type not in _STATE_ONLY_TYPES):
        item = state.objects.get(each.address) if state else None
        if each.address in created_later:
            orphan = _duplicate(each, created_later[each.address], item)
        elif each.ended(Verb.CREATE):
            orphan = _after_its_create(each, run, state, item)
        else:
            orphan = _after_failed_create(each, item, refused.get(each.address))
        if orphan:
            yield orphan._replace(address_is_taken=state is None and _held_an_object(each, run))
        created_later[each.address] = each


def _held_an_object(progress: Progress, run: Run) -> bool:
    """Whether the plan and the log show one at its address, for when there is no state to look in."""
    if not run.state_write_failed and progress.ended(Verb.DELETE):
        return False
    change = progress.apply.plan.changes.get(progress.address)
    was_there = progress.address in run.refreshed or (change is not None and change.action is not Action.CREATE)
    return was_there or any(each.verb is Verb.DELETE for each in progress.steps)


def _after_its_create(progress: Progress, run: Run, state: State | None, item: StateObject | None) -> Leftover | None:
    if state is None:
        unsaved = run.state_write_failed and not run.state_recovered
        return Leftover(Situation.CREATED_STATE_MISSING, progress.address, progress.new_id) if unsaved else None
    is_recorded = item is not None and progress.new_id in (None, item.id)
    is_saved = _is_renewed(item, progress.change) and progress.apply.is_saved
    if is_recorded or is_saved or run.ending is Ending.COMPLETE:
        return None
    return Leftover(Situation.CREATED_NOT_SAVED, progress.address, progress.new_id)


def _is_renewed(item: StateObject | None, change: Change) -> bool:
    return item is not None and (item.id != change.before_id if change.before_id else change.action is Action.CREATE)


def _after_failed_create(progress: Progress, item: StateObject | None, refusal: Diagnostic | None) -> Leftover | None:
    address, details = progress.address, progress.change.details() if refusal else None
    if _is_renewed(item, progress.change) or (item and item.tainted):
        return None
    if refusal:
        id_ = import_id(address.type, refusal, details.after if details else {})
        return Leftover(Situation.NAME_TAKEN, address, id_)
    return Leftover(Situation.CREATE_IN_FLIGHT, address) if progress.may_have_happened else None


def _duplicate(progress: Progress, retry: Progress, item: StateObject | None) -> Leftover | None:
    """The first object, where a retry made another: after a kill, or a create with no answer that left no taint."""
    may_be_tainted = retry.change.reason is Reason.TAINTED or (
        retry.apply.plan.coverage is Coverage.INFERRED and retry.change.action is not Action.CREATE
    )
    had_no_answer = not progress.ended(Verb.CREATE) and progress.may_have_happened and not may_be_tainted
    if item is None or not looks_generated(item.id) or (progress.apply.is_saved and not had_no_answer):
        return None
    return Leftover(Situation.MAYBE_CREATED_TWICE, progress.address, progress.new_id)


def _with_import(orphan: Leftover, state: State | None, mask: Callable[[str], str]) -> Leftover:
    """Keep the id as a handle only if it is whole, no secret, and its address is free."""
    id_ = orphan.handle
    if id_ and (not id_.isprintable() or is_masked(id_) or "..." in id_ or id_.startswith("-") or mask(id_) != id_):
        id_ = None
    is_taken = orphan.address_is_taken or (state is not None and orphan.address in state.objects)
    if not is_taken:
        return orphan._replace(handle=id_)
    return orphan._replace(handle=None, facts=(id_,) if id_ else (), address_is_taken=True)


# MERGED: The id under which an object that exists already can be imported.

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
