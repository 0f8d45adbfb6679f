"""Where the `moved` blocks will put the objects of a state."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from tfmend.read.address import MODULE_CALL, Address, module_calls, parse_address
from tfmend.read.config.modules import Calls, Config, Module
from tfmend.read.config.parsing import UnreadableError
from tfmend.read.config.references import parse_endpoint
from tfmend.read.config.resource_block import Location
from tfmend.read.config.syntax import Argument, Block

_Moves = Mapping[Calls, Mapping[str, str]]
"""For each module, the `to` of each of its moved blocks, by the block's `from`."""


def pending_moves(config: Config, addresses: Collection[Address]) -> dict[Address, Address]:
    """The new address of each of these instances that the next plan will move, by its old address.

    A chain of moves is followed to its end. A move onto an address that is already taken is left out.
    """
    moves = {calls: written for calls, module in config.modules.items() if (written := dict(_written_in(module)))}
    pending = {}
    for start in addresses if moves else ():
        chain = [start]
        while (following := next(_moved_once(chain[-1], moves), start)) not in chain:
            chain.append(following)
        if chain[-1] not in addresses:
            pending[start] = chain[-1]
    return pending


def unread_moves(config: Config) -> list[Location]:
    """The `moved` blocks that could not be parsed. Any of them may give an object a new address."""
    locations = set()
    for module in set(config.modules.values()):
        for file, block in module.blocks.get(("moved",), ()):
            try:
                _move(block)
            except UnreadableError:
                locations.add(Location(file, block.line))
            except (KeyError, ValueError):  # the engine refuses such a block
                continue
    return sorted(locations)


def _written_in(module: Module) -> Iterator[tuple[str, str]]:
    """The `from` and `to` of each of the module's moved blocks that can be read."""
    for _, block in module.blocks.get(("moved",), ()):
        with suppress(KeyError, ValueError):
            yield _move(block)


def _move(block: Block) -> tuple[str, str]:
    if (body := block.parse()) is None:
        raise UnreadableError("not a block that can be read")
    return _endpoint(body.arguments["from"]), _endpoint(body.arguments["to"])


def _endpoint(argument: Argument) -> str:
    return parse_endpoint(str(json.loads(argument.source)) if argument.is_json else argument.source)


def _moved_once(address: Address, moves: _Moves) -> Iterator[Address]:
    """Where single moved blocks send the address.

    A block in any module from the root down to the instance's own can apply. It may name the instance, the whole
    resource, or a module that contains the resource.
    """
    text = str(address)
    for start in (0, *(call.end() + 1 for call in MODULE_CALL.finditer(address.module))):
        written = moves.get(module_calls(text[:start]), {})
        for end in (boundary.start() for boundary in re.finditer(r"[.\[]|$", text) if boundary.start() > start):
            if new := written.get(text[start:end]):
                # The result is no address if the block's `to` and the rest of the old address both have a key.
                with suppress(ValueError):
                    yield parse_address(text[:start] + new + text[end:])
