"""An object in a state, read with the configuration that says which of its values are given."""

from tfmend.address import Address
from tfmend.evidence.config.modules import Config
from tfmend.evidence.identity import made_up_names
from tfmend.evidence.state import State


def made_up_in(state: State, address: Address, config: Config | None) -> tuple[str, ...]:
    """With no block to read, any value but the id may be an argument."""
    item = state.objects.get(address)
    if item is None:
        return ()
    attributes, block = state.attributes(item), config.block(address) if config else None
    return made_up_names(attributes, block.arguments if block else attributes.keys() - {"id"}, item.sensitive_names)
