"""Asking the providers, through the engine, what names an object and which objects there are."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tfmend.read.address import Address
from tfmend.read.provider import Listed, Schemas, read_query, read_schemas
from tfmend.recover.adoption.matching import known_values
from tfmend.recover.adoption.results import assignments
from tfmend.report.spinner import doing
from tfmend.system.engine import Engine
from tfmend.system.generated import QUERY_FILE, generated_file
from tfmend.text import plural

MAX_LISTED = 100_000
"""The `limit` of each list, whose default is only 100. A list that reaches it counts as one that could not be read."""

_ROOT_PROVIDER = re.compile(r'provider\["[^"]*/([\w-]+)"\](\.[\w-]+)?')


class Listing(NamedTuple):
    """One `list` block: the objects of a type that one provider configuration sees."""

    type: str
    provider: str
    filters: tuple[str, ...]

    def as_block(self, name: str) -> str:
        config = "config {\n" + "\n".join(self.filters) + "\n}\n" if self.filters else ""
        settings = f"provider = {self.provider}\ninclude_resource = true\nlimit = {MAX_LISTED}\n"
        return f'list "{self.type}" "{name}" {{\n{settings}{config}}}\n'


class Providers:
    """Asks each question at most once. `variables` are the -var and -var-file flags that a plan would get."""

    def __init__(self, engine: Engine, variables: Sequence[str]) -> None:
        self._engine, self._variables = engine, variables
        self._lists: dict[Listing, list[Listed] | None] = {}

    @cached_property
    def schemas(self) -> Schemas:
        with doing("reading the providers' schemas"):
            return read_schemas(self._engine.output_of("providers", "schema", "-json"))

    def listing_for(self, address: Address, provider: str, planned: Mapping[str, Any]) -> Listing | None:
        """The list that would hold the instance's object. `provider` is its provider, as a saved plan spells it.

        None if the type cannot be listed, or if a module configures the provider, since a query cannot name that one.
        """
        in_root, filters = _ROOT_PROVIDER.fullmatch(provider), self.schemas.list_filters.get(address.type)
        if in_root is None or filters is None or (known := known_values(planned, filters)) is None:
            return None
        return Listing(address.type, in_root[1] + (in_root[2] or ""), tuple(assignments(known)))

    def objects_in(self, listing: Listing, also_wanted: Collection[Listing]) -> list[Listed] | None:
        """The objects in a list, or None if it could not be read whole. The same query fetches those `also_wanted`."""
        if listing not in self._lists:
            wanted = [other for other in dict.fromkeys((listing, *also_wanted)) if other not in self._lists]
            named = {f"tfmend_{number}": other for number, other in enumerate(wanted)}
            text = "".join(other.as_block(name) for name, other in named.items())
            purpose = f"listing {plural(len(wanted), 'type')} of object, to find what the state lacks"
            with generated_file(self._engine.folder / QUERY_FILE, text), doing(purpose):
                found = read_query(self._engine.output_of("query", "-json", *self._variables))
            for name, other in named.items():
                objects = found.get(f"list.{other.type}.{name}")
                self._lists[other] = objects if objects is not None and len(objects) < MAX_LISTED else None
        return self._lists[listing]
