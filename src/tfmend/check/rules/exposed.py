"""The rule `exposed`: a failed apply can lose this dependent's replacement.

With create_before_destroy, the engine changes the trigger first and replaces the dependent afterwards. If the apply
stops in between, the next plan sees no change in the trigger, and keeps the old dependent.

A dependent is safe if it has tripwires. It is also safe if it holds the trigger's value in an argument that forces
replacement, such as `triggers` or `keepers`: the state keeps the old value there, so the next plan sees the difference.
"""

from collections.abc import Iterator

from tfmend.check.dependents import Dependent, Item, spelt
from tfmend.check.finding import ADD_WIRES, Finding, Fix, Rule, Severity
from tfmend.check.subject import Subject
from tfmend.check.tripwires import is_covered, keeps_its_id
from tfmend.read.config.expressions import mentions
from tfmend.read.config.modules import Module
from tfmend.read.config.resource_block import EVERYTHING, KEYWORD, Reference

SUMMARY = "A failed apply can lose this replacement, because create_before_destroy is in force."
_INSTALLED = Fix("Its module is installed, so `tfmend check --fix` must run in that module's own source.")

_NAMED = Fix("Its id is only its name, so no tripwire can see a loss. Apply with `tfmend apply`, which keeps a record.")
# The arguments that force replacement, each with the resource types in which it does. The name alone proves nothing:
# the `triggers` of an aws_ecs_service change in place.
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
"""For some resource types, the attributes that get a new value with every replacement."""


def find(subject: Subject) -> Iterator[Finding]:
    for dependent in subject.dependents:
        origin = subject.create_before_destroy_origins.get(dependent.node)
        is_named = keeps_its_id(dependent)
        if not origin or not (items := exposed_items(dependent)) or (is_covered(dependent) and not is_named):
            continue
        watched = " or ".join(dependent.spelt(reference) for _, reference in items)
        how, place = "sets create_before_destroy", None
        if origin != dependent.node:
            how = f"inherits create_before_destroy from {origin.block}"
            place = subject.modules[origin.calls].location(origin.labels)
        message = f"It {how}, so an apply that stops after {watched} has changed loses the replacement."
        fix = _NAMED if is_named else _INSTALLED if subject.is_installed(dependent.calls) else ADD_WIRES
        yield dependent.finding(Rule.EXPOSED, Severity.WARNING, items[0][0], message, fix)._replace(origin=place)


def exposed_items(dependent: Dependent) -> list[tuple[Item, Reference]]:
    """The dependent's items whose replacement can be lost, since no argument that forces replacement tracks them."""
    return [
        (item, reference)
        for item, reference in dependent.triggers()
        if not is_tracked_by_argument(dependent, reference)
    ]


def forcing_argument(dependent: Dependent) -> str:
    """The source of the dependent's argument that forces replacement. Empty if none is set, or it is ignored."""
    name, block = _BY_TYPE.get(dependent.labels[1]), dependent.module.resource(*dependent.labels[1:])
    is_ignored = block and {name, EVERYTHING} & (block.ignored | block.partly_ignored)
    return dependent.module.argument(dependent.labels, name) if name and not is_ignored else ""


def is_tracked_by_argument(dependent: Dependent, reference: Reference) -> bool:
    """Whether the forcing argument holds what the reference names, and so changes whenever that trigger fires."""
    watched = (next(mentions(spelt(reference, key))) for key in ("each.key", "count.index"))
    mentioned = set(mentions(forcing_argument(dependent)))
    is_mentioned = any(path[:length] in mentioned for path in watched for length in range(2, len(path) + 1))
    return is_mentioned and _fires_only_on_a_new_value(dependent.module, reference)


def _fires_only_on_a_new_value(module: Module, reference: Reference) -> bool:
    """Whether the value that the reference names is sure to be different whenever the trigger fires.

    A computed attribute is unknown in the plan of a replacement, so it fires the trigger even if it then comes out the
    same. A forcing argument that holds it would show no change.
    """
    labels, always_new = reference.labels, _ALWAYS_NEW.get(reference.type, ())
    if not reference.path:
        return bool(always_new)
    if (reference.type, reference.path[0]) == ("terraform_data", "output"):
        return not (module.argument(labels, "triggers_replace") or module.lifecycle(labels, KEYWORD))
    return reference.path[0] in always_new or bool(module.argument(labels, str(reference.path[0])))
