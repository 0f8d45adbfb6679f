"""The fix that lasts: an argument of the resource's own that forces replacement, which state remembers."""

from collections.abc import Container, Sequence

from tfmend.address import Address
from tfmend.checks.dependents import Dependent
from tfmend.checks.model import Fix
from tfmend.checks.spelling import spelt
from tfmend.evidence.config.expressions import mentions
from tfmend.evidence.config.model import EVERYTHING, Reference
from tfmend.evidence.config.modules import Config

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


def forcing_argument(type_: str) -> str | None:
    return _BY_TYPE.get(type_)


def is_remembered(dependent: Dependent, reference: Reference) -> bool:
    """Whether the dependent's forcing argument already holds all that the reference watches."""
    argument = forcing_argument(dependent.labels[1])
    if not argument or is_ignored(dependent, argument):
        return False
    watched = (next(mentions(spelt(reference, key))) for key in ("each.key", "count.index"))
    held = set(mentions(dependent.module.argument(dependent.labels, argument)))
    return any(path[:length] in held for path in watched for length in range(2, len(path) + 1))


def is_ignored(dependent: Dependent, argument: str) -> bool:
    block = dependent.module.resource(*dependent.labels[1:])
    return bool(block and {argument, EVERYTHING} & (block.ignored | block.partly_ignored))


def after_a_loss(config: Config, address: Address) -> Fix | None:
    """The lasting fix for a resource that lost a replacement. None where its block lists no trigger."""
    block = config.block(address)
    if not block or not block.triggers:
        return None
    own_key = "count.index" if isinstance(address.key, int) else "each.key"
    return lasting_fix(address.type, [spelt(each, own_key) for each in block.triggers], block.arguments)


def lasting_fix(type_: str, watched: Sequence[str], arguments: Container[str]) -> Fix:
    """The fix for a resource of this type that lists these items, and sets these arguments."""
    argument = forcing_argument(type_)
    if not argument:
        return Fix(
            f"If {type_} has an argument that forces replacement, such as a name, build it from {watched[0]}, since "
            "state remembers it. Otherwise apply with `tfmend apply`, or run `tfmend ci` after each apply."
        )
    values = f"[{', '.join(watched)}]"
    beside = ", beside what that holds" if argument in arguments else ""
    return Fix(
        f"Move {' and '.join(watched)} from replace_triggered_by into its own {argument}{beside}, since state "
        "remembers it there. That edit replaces it once.",
        f"{argument} = {values}"
        if argument == "triggers_replace"
        else f"{argument} = {{ watched = sha256(jsonencode({values})) }}",
    )
