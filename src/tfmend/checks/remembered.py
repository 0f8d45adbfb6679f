"""Whether a dependent has an argument that forces replacement and follows its trigger, which state remembers."""

from tfmend.checks.dependents import Dependent
from tfmend.checks.spelling import spelt
from tfmend.evidence.config.expressions import mentions
from tfmend.evidence.config.model import EVERYTHING, KEYWORD, Reference
from tfmend.evidence.config.modules import Module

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
