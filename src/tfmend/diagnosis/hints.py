"""Advice that takes the plan or the configuration as well as the error."""

from collections.abc import Iterator, Mapping
from typing import Any

from tfmend.address import Address
from tfmend.causes.classify import applies_nothing
from tfmend.evidence.log.model import LoggedStep, Verb
from tfmend.evidence.values import leaves, value_at
from tfmend.lazy import pattern
from tfmend.text import duration
from tfmend.timeline.records import Attempt, Evidence

HANG_SECONDS = 30
ONLY_THE_OLD_ONE = "Its replacement is in place. Only the old object, now deposed, could not be deleted."
MAY_BE_TAINTED = (
    "A create that timed out may leave the object tainted in state. The next apply then destroys it and creates it "
    "again, unless you untaint it once it is healthy."
)

# (service, the word that starts the ARN's resource part): how an argument for that kind of thing ends
_ARN_KINDS = {
    ("elasticloadbalancing", "loadbalancer"): "load_balancer",
    ("elasticloadbalancing", "listener"): "listener",
    ("elasticloadbalancing", "listener-rule"): "listener_rule",
    ("elasticloadbalancing", "targetgroup"): "target_group",
    ("iam", "role"): "role",
    ("iam", "policy"): "policy",
    ("iam", "instance-profile"): "instance_profile",
    ("iam", "user"): "user",
    ("acm", "certificate"): "certificate",
    ("lambda", "function"): "function",
    ("logs", "log-group"): "log_group",
    ("secretsmanager", "secret"): "secret",
    ("kms", "key"): "kms_key",
}
_ARN = pattern(r"arn:[\w-]+:([\w-]+):[\w-]*:\w*:([\w-]+)[/:]")


def hang(operation: LoggedStep) -> Iterator[str]:
    """Nothing for an operation that was stopped early, or in a provisioner."""
    seconds = operation.seconds or 0
    if operation.provisioned or seconds < HANG_SECONDS:
        return
    yield (
        f"It had been running for {duration(seconds)}. The provider was probably retrying an error that it does not "
        "print, so a longer timeout would only wait longer. Run again with TF_LOG_PROVIDER=debug to see the error."
    )
    if operation.verb is Verb.CREATE:
        yield "Check whether the object exists before you retry."


def mismatched_arns(planned: Mapping[str, Any]) -> Iterator[str]:
    for name, value in leaves(dict(planned)):
        arn = _ARN.match(value) if isinstance(value, str) and name.endswith(("_arn", "_arns")) else None
        given = _ARN_KINDS.get((arn[1], arn[2])) if arn else None
        stem = "_" + name.rpartition("_")[0]
        wanted = next((kind for kind in _ARN_KINDS.values() if stem.endswith(f"_{kind}")), None)
        if given and wanted and given != wanted:
            yield f"Check {name}: it holds the ARN of a {given.replace('_', ' ')}, not of a {wanted.replace('_', ' ')}."


def longer_timeout(
    address: Address, operation: LoggedStep, planned: Mapping[str, Any], evidence: Evidence
) -> tuple[str, str] | None:
    """Where to put a timeouts block, and the block. Only a resource that supports one has the attribute."""
    item = evidence.objects.get(address)
    attributes = planned if "timeouts" in planned or not (item and evidence.state) else evidence.state.attributes(item)
    if "timeouts" not in attributes:
        return None
    timeouts = value_at(dict(attributes), ("timeouts",))
    if isinstance(timeouts, dict) and operation.verb not in timeouts:
        return None
    block = evidence.config.block(address) if evidence.config else None
    where = f'resource "{address.type}" "{address.name}"'
    where += f" in {address.module}" if address.module else " in the root module"
    where += f" ({block.location})" if block else ""
    minutes = max(10, -(-3 * (operation.seconds or 0) // 300) * 5)
    verb = "raise the timeout of" if timeouts else "add a timeout to"
    return f"If it recurs, {verb} {where}:", f'timeouts {{\n  {operation.verb} = "{minutes}m"\n}}'


def saved_plan_outlook(attempt: Attempt, evidence: Evidence) -> str:
    """Whether the saved plan can be applied again, in words, after a provider failed to start."""
    plan, run = attempt
    if run and not applies_nothing(run):
        return "Some changes were applied before it failed, so the saved plan is spent. Make a new one."
    if plan.serial is None or evidence.state is None or evidence.state.serial is None:
        return "Nothing was applied. A saved plan is still good unless the state has changed since."
    if evidence.state.serial == plan.serial:
        return "Nothing was applied and the state has not changed, so the saved plan is still good: apply it again."
    return "This run applied nothing, but the state has changed since the plan was saved. Make a new plan."
