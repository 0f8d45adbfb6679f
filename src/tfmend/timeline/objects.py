"""An object in a state, read with the configuration that says which of its values are given."""

from tfmend.address import Address
from tfmend.evidence.config.modules import Config
from tfmend.evidence.state import State
from tfmend.timeline.identity import provider_generated


def made_up_in(state: State, address: Address, config: Config | None) -> tuple[str, ...]:
    """With no block to read, any value but the id may be an argument."""
    item = state.objects.get(address)
    if item is None:
        return ()
    attributes, block = state.attributes(item), config.block(address) if config else None
    return provider_generated(
        attributes, block.arguments if block else attributes.keys() - {"id"}, item.sensitive_names
    )
