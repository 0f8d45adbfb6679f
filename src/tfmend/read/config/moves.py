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


def pending_moves(config: Config, addresses: Collection[Address]) -> dict[Address, Address]:
    """Old address to new, for each that the next plan will move."""
    moves = {calls: found for calls, module in config.modules.items() if (found := dict(_written_in(module)))}
    pending = {}
    for start in addresses if moves else ():
        seen = [start]
        while (following := next(_moved_once(seen[-1], moves), start)) not in seen:
            seen.append(following)
        if seen[-1] not in addresses:
            pending[start] = seen[-1]
    return pending


def unread_moves(config: Config) -> list[Location]:
    """The `moved` blocks that could not be parsed. Each may hide that an object has a new address."""
    found = set()
    for module in set(config.modules.values()):
        for file, block in module.blocks.get(("moved",), ()):
            try:
                _move(block)
            except UnreadableError:
                found.add(Location(file, block.line))
            except (KeyError, ValueError):  # the engine refuses such a block
                continue
    return sorted(found)


def _written_in(module: Module) -> Iterator[tuple[str, str]]:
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
    """By a block of any module on the way to it, which may name the instance, its resource or a module above it."""
    text = str(address)
    for start in (0, *(call.end() + 1 for call in MODULE_CALL.finditer(address.module))):
        written = moves.get(module_calls(text[:start]), {})
        for end in (each.start() for each in re.finditer(r"[.\[]|$", text) if each.start() > start):
            if new := written.get(text[start:end]):
                with suppress(ValueError):  # a key on both
                    yield parse_address(text[:start] + new + text[end:])
