"""What an import does not do that the create would have done."""

from collections.abc import Iterator

from tfmend.read.actions import Event
from tfmend.read.address import Address
from tfmend.read.config.dependencies import Dependencies, node_of
from tfmend.read.config.expressions import source_of
from tfmend.read.plan.plan import CREATING, Plan
from tfmend.recover.adoption.results import Caution
from tfmend.runs.evidence import Evidence

_MAKE_SECRETS = ("random_", "tls_")


def cautions_of(address: Address, plan: Plan, evidence: Evidence) -> Iterator[Caution]:
    """The reasons to ask before the instance is imported, as `plan` imports it."""
    config = plan.config or evidence.newest_config
    if config is None or (block := config.block(address)) is None:
        return
    provisioners = config.modules[(node := node_of(address)).calls].body(node.labels).nested("provisioner")
    if any("destroy" not in source_of(provisioner, "when") for provisioner in provisioners):
        yield Caution.SKIPS_A_PROVISIONER
    approved = (call for apply in evidence.applies for call in apply.plan.invocations or ())
    if any(call.trigger == address and call.event in (Event.BEFORE_CREATE, Event.AFTER_CREATE) for call in approved):
        yield Caution.SKIPS_AN_ACTION
    made_anew = {
        other.block
        for other, change in plan.acting.items()
        if change.action in CREATING and other.type.startswith(_MAKE_SECRETS)
    }
    used = Dependencies(config.modules).used_by(node, block.arguments - {"depends_on"}) if made_anew else ()
    if any(source.block in made_anew for source in used):
        yield Caution.GETS_A_NEW_SECRET
