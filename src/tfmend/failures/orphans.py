"""Finds orphans, and the ids with which to import them.

An orphan is an object that exists, or may exist, and that the state does not have. For example, a run is killed while
it creates `aws_s3_bucket.logs`. The bucket may exist, and the next apply then fails with "already exists".
"""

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

_STATE_ONLY_TYPES = ("terraform_data", "null_resource")  # these exist only in the state, so they leave no orphan

# The "already exists" errors of the Azure and Google providers quote the whole import id.
_WHOLE_ID = pattern(
    r"""(?:[Aa] resource with the ID "|The resource ')([^"'\s]{1,2000})["'] already exists"""
    r"|(?:Resource|Service account) (projects/[^\s,]{1,2000}) already exists"
)
# The AWS provider puts the object's name in brackets, as in "creating IAM Role (deploy): ...".
_CREATING = pattern(r"[Cc]reating [\w ]{1,80}+\(([^()\s]{1,500}+)\):")
_KUBERNETES_NAME = pattern(r'\w "([\w.:-]{1,253}+)" already exists')

# The resource types whose import id is the value of one argument, listed under that argument. Many other types are
# imported by an ARN or a generated id, which tfmend cannot work out from the plan.
# fmt: off
_TYPES_BY_ID_ARGUMENT = {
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
_ID_ARGUMENT = {type_: argument for argument, types in _TYPES_BY_ID_ARGUMENT.items() for type_ in types}
_CLUSTER_WIDE = ("namespace", "cluster_role", "cluster_role_binding", "storage_class", "persistent_volume")
"""The Kubernetes kinds that have no namespace, and so are imported by their name alone."""


def orphans_of(evidence: Evidence, mask: Callable[[str], str]) -> Iterator[Leftover]:
    """The orphans of every apply that has a log, newest apply first. `mask` shows whether an id holds a secret."""
    created_later: dict[Address, Progress] = {}
    for apply in reversed(evidence.applies):
        # The note that tfmend leaves in the state has its own list of orphans, which core/noted.py reads.
        run = apply.run if apply.run and not apply.run.is_from_note else None
        for orphan in _orphans_of_run(apply, run, evidence.state, created_later) if run else ():
            if orphan.situation is Situation.MAYBE_CREATED_TWICE and _is_dealt_with(orphan, apply, evidence):
                continue
            superseded = evidence.applies[-1].applied_all or evidence.is_all_done
            yield _with_usable_id(orphan._replace(superseded=superseded), evidence.state, mask)


def _is_dealt_with(orphan: Leftover, apply: Apply, evidence: Evidence) -> bool:
    """Whether the user has accepted the orphan's address since that apply, or tfmend has seen the apply finished."""
    recorded = evidence.recorded_work.get(orphan.address) if orphan.address else None
    is_accepted_since = (
        recorded is not None and recorded.recorded_as is RecordedAs.ACCEPTED and recorded.covers(apply.plan)
    )
    return is_accepted_since or apply in evidence.seen_finished


def _orphans_of_run(
    apply: Apply, run: Run, state: State | None, created_later: dict[Address, Progress]
) -> Iterator[Leftover]:
    """The orphans that the creates of one run left.

    `created_later` has the creates of the newer runs. This function adds this run's creates to it, for the older runs.
    """
    already_exists = (error for error in errors_of(run) if classify(error).cause is Cause.ALREADY_EXISTS)
    refusals = {error.address: error for error in already_exists if classify(error).is_own_object}
    creates = [progress for progress in logged(apply) if progress.step(Verb.CREATE)]
    # A log may have no "Creating..." lines. An "already exists" error then shows that a create was tried, unless the
    # state has the instance.
    unlogged = (
        address for address in refusals if address and address.mode == "managed" and address not in run.operations
    )
    creates += [progress_of(apply, address) for address in unlogged if not (state and address in state.objects)]
    for create in (progress for progress in creates if progress.address.type not in _STATE_ONLY_TYPES):
        item = state.objects.get(create.address) if state else None
        if create.address in created_later:
            orphan = _duplicate(create, created_later[create.address], item)
        elif create.ended(Verb.CREATE):
            orphan = _after_finished_create(create, run, state, item)
        else:
            orphan = _after_failed_create(create, item, refusals.get(create.address))
        if orphan:
            yield orphan._replace(address_is_taken=state is None and _held_an_object(create, run))
        created_later[create.address] = create


def _after_finished_create(
    progress: Progress, run: Run, state: State | None, item: StateObject | None
) -> Leftover | None:
    """The orphan of a create that finished, if the new object did not reach the state."""
    if state is None:
        unsaved = run.state_write_failed and not run.state_recovered
        return Leftover(Situation.CREATED_STATE_MISSING, progress.address, progress.new_id) if unsaved else None
    is_recorded = item is not None and progress.new_id in (None, item.id)
    is_saved = _is_new_object(item, progress.change) and progress.apply.is_saved
    if is_recorded or is_saved or run.ending is Ending.COMPLETE:
        return None
    return Leftover(Situation.CREATED_NOT_SAVED, progress.address, progress.new_id)


def _after_failed_create(progress: Progress, item: StateObject | None, refusal: Diagnostic | None) -> Leftover | None:
    """The orphan of a create that did not finish. `refusal` is its "already exists" error, if it had one."""
    address, details = progress.address, progress.change.details() if refusal else None
    if _is_new_object(item, progress.change) or (item and item.tainted):
        return None
    if refusal:
        id_ = _import_id(address.type, refusal, details.after if details else {})
        return Leftover(Situation.NAME_TAKEN, address, id_)
    return Leftover(Situation.CREATE_IN_FLIGHT, address) if progress.may_have_happened else None


def _duplicate(progress: Progress, retry: Progress, item: StateObject | None) -> Leftover | None:
    """The orphan of a create that a later run tried again, if that retry may have made a second object.

    That can happen if the first run did not save its state, or if its create got no answer and left no tainted object.
    It also takes a generated id: with an id that is a name, the retry would have failed with "already exists".
    """
    may_be_tainted = retry.change.reason is Reason.TAINTED or (
        retry.apply.plan.coverage is Coverage.INFERRED and retry.change.action is not Action.CREATE
    )
    had_no_answer = not progress.ended(Verb.CREATE) and progress.may_have_happened and not may_be_tainted
    if item is None or not looks_generated(item.id) or (progress.apply.is_saved and not had_no_answer):
        return None
    return Leftover(Situation.MAYBE_CREATED_TWICE, progress.address, progress.new_id)


def _is_new_object(item: StateObject | None, change: Change) -> bool:
    """Whether the object in the state is a new one, and not the object from before the planned change."""
    return item is not None and (item.id != change.before_id if change.before_id else change.action is Action.CREATE)


def _held_an_object(progress: Progress, run: Run) -> bool:
    """Whether the plan and the log show that the state has an object at this address. Used when there is no state."""
    if not run.state_write_failed and progress.ended(Verb.DELETE):
        return False
    change = progress.apply.plan.changes.get(progress.address)
    was_there = progress.address in run.refreshed or (change is not None and change.action is not Action.CREATE)
    return was_there or any(step.verb is Verb.DELETE for step in progress.steps)


def _with_usable_id(orphan: Leftover, state: State | None, mask: Callable[[str], str]) -> Leftover:
    """The orphan, with its id as `handle` only if an import command can use that id.

    An id is dropped if it is cut short, holds a secret, or would be unsafe in a command. If the state has another
    object at the address, the id moves to `facts`, so that the report names it but offers no import.
    """
    id_ = orphan.handle
    if id_ and (not id_.isprintable() or is_masked(id_) or "..." in id_ or id_.startswith("-") or mask(id_) != id_):
        id_ = None
    is_taken = orphan.address_is_taken or (state is not None and orphan.address in state.objects)
    if not is_taken:
        return orphan._replace(handle=id_)
    return orphan._replace(handle=None, facts=(id_,) if id_ else (), address_is_taken=True)


def _import_id(type_: str, error: Diagnostic, planned: Mapping[str, Any]) -> str | None:
    """The import id of an object that "already exists", from the error or from the planned values."""
    text = f"{error.summary} {error.detail}"
    if quoted_id := _WHOLE_ID.search(text):
        return quoted_id[1] or quoted_id[2]
    if type_ in _ID_ARGUMENT:
        named = _CREATING.search(error.summary)
        return _string_at(planned, _ID_ARGUMENT[type_]) or (named[1] if named else None)
    if type_ == "helm_release":
        return _namespaced_id(planned)
    return _kubernetes_id(type_, text, planned) if type_.startswith("kubernetes_") else None


def _kubernetes_id(type_: str, text: str, planned: Mapping[str, Any]) -> str | None:
    blocks = planned.get("metadata")
    metadata = blocks[0] if isinstance(blocks, list) and blocks and isinstance(blocks[0], dict) else {}
    if type_.removeprefix("kubernetes_").removesuffix("_v1") not in _CLUSTER_WIDE:
        return _namespaced_id(metadata)
    named = _KUBERNETES_NAME.search(text)
    return _string_at(metadata, "name") or (named[1] if named else None)


def _namespaced_id(values: Mapping[str, Any]) -> str | None:
    namespace, name = _string_at(values, "namespace"), _string_at(values, "name")
    return f"{namespace}/{name}" if namespace and name else None


def _string_at(values: Mapping[str, Any], name: str) -> str | None:
    value = values.get(name)
    return value if isinstance(value, str) else None
