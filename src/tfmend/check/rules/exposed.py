"""create_before_destroy keeps the old object until after the trigger has changed, so a failure can strand it."""

from collections.abc import Iterator

from tfmend.check.dependents import Dependent, Item, spelt
from tfmend.check.finding import ADD_WIRES, Finding, Fix, Rule, Severity
from tfmend.check.subject import Subject
from tfmend.check.tripwires import is_covered
from tfmend.read.config.expressions import mentions
from tfmend.read.config.modules import Module
from tfmend.read.config.resource_block import EVERYTHING, KEYWORD, Reference

SUMMARY = "A failed apply can lose this replacement, because create_before_destroy is in force."
_INSTALLED = Fix("Its module is installed, so `tfmend check --fix` must run in that module's own source.")


def find(subject: Subject) -> Iterator[Finding]:
    for dependent in subject.dependents:
        origin = subject.created_first.get(dependent.node)
        if not origin or not (items := open_items(dependent)) or is_covered(dependent):
            continue
        watched = " or ".join(dependent.spelt(reference) for _, reference in items)
        how, place = "sets create_before_destroy", None
        if origin != dependent.node:
            how = f"inherits create_before_destroy from {origin.block}"
            place = subject.modules[origin.calls].location(origin.labels)
        message = f"It {how}, so an apply that stops after {watched} has changed loses the replacement."
        fix = _INSTALLED if subject.is_installed(dependent.calls) else ADD_WIRES
        yield dependent.finding(Rule.EXPOSED, Severity.WARNING, items[0][0], message, fix)._replace(origin=place)


def open_items(dependent: Dependent) -> list[tuple[Item, Reference]]:
    return [(item, each) for item, each in dependent.triggers() if not is_remembered(dependent, each)]


# MERGED: Whether a dependent has an argument that forces replacement and follows its trigger, which state remembers.

# By type, since a name proves nothing: the `triggers` of an aws_ecs_service change in place.
_FORCING = {
    "triggers_replace": "terraform_data",
    "triggers": """
        null_resource time_offset time_rotating time_sleep time_static docker_image docker_registry_image
        aws_api_gateway_deployment aws_apigatewayv2_deployment aws_lambda_invocation""",
    "keepers": """
        random_bytes random_id random_integer random_password random_pet random_shuffle random_string random_uuid
        google_service_account_key""",
    "rotate_when_changed": "azuread_application_password azuread_service_principal_password",
}
_BY_TYPE = {type_: argument for argument, types in _FORCING.items() for type_ in types.split()}
_ALWAYS_NEW = {
    "terraform_data": ("id",),
    "null_resource": ("id",),
    "random_id": ("id", "hex", "dec", "b64_std", "b64_url"),
    "random_password": ("result",),
    "random_pet": ("id",),
    "random_string": ("id", "result"),
    "random_uuid": ("id", "result"),
}


def forcing_argument(dependent: Dependent) -> str:
    """Its source. Empty if it is not set, or ignore_changes covers it."""
    name, block = _BY_TYPE.get(dependent.labels[1]), dependent.module.resource(*dependent.labels[1:])
    is_ignored = block and {name, EVERYTHING} & (block.ignored | block.partly_ignored)
    return dependent.module.argument(dependent.labels, name) if name and not is_ignored else ""


def is_remembered(dependent: Dependent, reference: Reference) -> bool:
    """Whether the forcing argument holds what the reference watches, and so changes whenever that fires."""
    watched = (next(mentions(spelt(reference, key))) for key in ("each.key", "count.index"))
    held = set(mentions(forcing_argument(dependent)))
    is_held = any(path[:length] in held for path in watched for length in range(2, len(path) + 1))
    return is_held and _fires_only_on_a_new_value(dependent.module, reference)


def _fires_only_on_a_new_value(module: Module, reference: Reference) -> bool:
    """What a provider computes is unknown in a replacement's plan, so it fires even if it then comes out the same."""
    labels, new = reference.labels, _ALWAYS_NEW.get(reference.type, ())
    if not reference.path:
        return bool(new)
    if (reference.type, reference.path[0]) == ("terraform_data", "output"):
        return not (module.argument(labels, "triggers_replace") or module.lifecycle(labels, KEYWORD))
    return reference.path[0] in new or bool(module.argument(labels, str(reference.path[0])))
