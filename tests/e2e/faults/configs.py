"""Seeded random configurations for the `faulty` provider. `var.release` goes from 1 to 2."""

import json
from dataclasses import dataclass, field
from random import Random

from tests.e2e.faults.provider import REQUIRED_PROVIDERS

SECRET = "swordfish-9d41c7"
_KEYS = ("a", "0", 'say "hi"', "it's", "two words", "${x}", "x: Creating...", "zürich", "a\\b", "b.c[0]", "$HOME")
Key = int | str | None


@dataclass(frozen=True)
class Edge:
    """One instance's `replace_triggered_by` on another. Instances go by their `name` attribute."""

    dependent: str
    trigger: str
    attribute: str | None


@dataclass
class Configuration:
    files: dict[str, str]
    edges: list[Edge]


@dataclass(eq=False)
class _Resource:
    type: str
    label: str
    keys: list[Key]
    create_before_destroy: bool
    arguments: dict[str, str] = field(default_factory=dict)
    needs: list["_Resource"] = field(default_factory=list)
    triggers: list[str] = field(default_factory=list)

    @property
    def address(self) -> str:
        return f"{self.type}.{self.label}"


def generate(rng: Random) -> Configuration:
    edges: list[Edge] = []
    root, inner, call = _scope(rng, [""], edges), [], ""
    if rng.random() < 0.5:
        keys = rng.choice(_shapes(rng))
        inner = _scope(rng, [f"m{_suffix(key)}/" for key in keys], edges)
        arguments = {"source": '"./m"', **_repetition(keys), "release": "var.release"}
        arguments["prefix"] = f'"m{_suffix_template(keys)}/"'
        if rng.random() < 0.5:
            awaited = rng.choice(root)
            arguments["depends_on"] = f"[{awaited.address}]"
            for resource in inner:
                resource.needs.append(awaited)
        call = f'\nmodule "m" {{\n{_body(arguments)}}}\n'
    _protect_shared_ids(root + inner)
    files = {"main.tf": _render(root) + call, "terraform.tfvars": "release = 2\n"}
    return Configuration(files | ({"m/main.tf": _render(inner)} if inner else {}), edges)


def _shapes(rng: Random) -> list[list[Key]]:
    return [[None], [0, 1], rng.sample(_KEYS, 2)]


def _scope(rng: Random, prefixes: list[str], edges: list[Edge]) -> list[_Resource]:
    shapes = _shapes(rng)  # shared by the scope, so that [each.key] and [count.index] often line up
    resources: list[_Resource] = []
    for number in range(rng.randint(3, 6)):
        kind = rng.choice(("faulty_vm", "faulty_vm", "faulty_bucket"))
        new = _Resource(kind, f"r{number}", rng.choice(shapes), rng.random() < 0.4)
        # r0 always changes and r1 always watches all of it, so every configuration owes something.
        changing = rng.choice(("size", "size", "zone", "secret")) if number == 0 or rng.random() < 0.3 else None
        new.arguments = _arguments(rng, new, changing)
        for trigger in rng.sample(resources, min(number, rng.choice((0, 1, 1, 1, 2)) or int(number == 1))):
            reference, pairs, attribute = _reference(rng, new, trigger, whole=number == 1)
            new.triggers.append(reference)
            new.needs.append(trigger)
            edges += [
                Edge(prefix + new.label + _suffix(own), prefix + trigger.label + _suffix(theirs), attribute)
                for prefix in prefixes
                for own, theirs in pairs
            ]
        if resources and rng.random() < 0.3:
            new.needs.append(other := rng.choice(resources))
            if other.type == "faulty_vm" and rng.random() < 0.6:
                instance = other.address + _index(rng.choice(other.keys))
                new.arguments["link"] = f"{instance}.{rng.choice(('id', 'revision'))}"
            else:
                new.arguments["depends_on"] = f"[{other.address}]"
        resources.append(new)
    return resources


def _arguments(rng: Random, resource: _Resource, changing: str | None) -> dict[str, str]:
    release = "var.release"
    if resource.keys != [None] and rng.random() < 0.4:
        release = f"{_own_key(resource.keys)} == {_literal(rng.choice(resource.keys))} ? var.release : 1"
    size, zone, secret = (release if name == changing else "1" for name in ("size", "zone", "secret"))
    return {
        **_repetition(resource.keys),
        "name": f'"${{var.prefix}}{resource.label}{_suffix_template(resource.keys)}"',
        "size": size,
        "zone": zone,
        "secret": f'sensitive(format("{SECRET}-%d", {secret}))',
    }


def _reference(
    rng: Random, dependent: _Resource, trigger: _Resource, whole: bool
) -> tuple[str, list[tuple[Key, Key]], str | None]:
    """Return the expression, the (dependent's key, trigger's key) pairs it joins, and its attribute."""
    if whole or rng.random() < 0.25:
        return trigger.address, [(own, theirs) for own in dependent.keys for theirs in trigger.keys], None
    if dependent.keys == trigger.keys != [None] and rng.random() < 0.8:
        index, pairs = f"[{_own_key(dependent.keys)}]", [(key, key) for key in dependent.keys]
    else:
        theirs = rng.choice(trigger.keys)
        index, pairs = _index(theirs), [(own, theirs) for own in dependent.keys]
    computed = "revision" if trigger.type == "faulty_vm" else "id"
    attribute = rng.choice((None, None, None, "id", computed, "size", "size", "zone", "secret", "link"))
    return trigger.address + index + (f".{attribute}" if attribute else ""), pairs, attribute


def _protect_shared_ids(resources: list[_Resource]) -> None:
    """Under create_before_destroy, inherited too, deleting the old bucket would delete the new one."""
    create_first = {resource for resource in resources if resource.create_before_destroy}
    for resource in reversed(resources):
        if resource in create_first:
            create_first.update(resource.needs)
            if resource.type == "faulty_bucket":
                resource.arguments["skip_destroy"] = "true"


def _render(resources: list[_Resource]) -> str:
    blocks = [REQUIRED_PROVIDERS, 'variable "release" {}\n', 'variable "prefix" {\n  default = ""\n}\n']
    for resource in resources:
        lifecycle = {"create_before_destroy": "true"} if resource.create_before_destroy else {}
        if resource.triggers:
            lifecycle["replace_triggered_by"] = f"[{', '.join(resource.triggers)}]"
        body = _body(resource.arguments) + (f"  lifecycle {{\n{_body(lifecycle, 4)}  }}\n" if lifecycle else "")
        blocks.append(f'resource "{resource.type}" "{resource.label}" {{\n{body}}}\n')
    return "\n".join(blocks)


def _body(arguments: dict[str, str], indent: int = 2) -> str:
    return "".join(f"{' ' * indent}{name} = {value}\n" for name, value in arguments.items())


def _repetition(keys: list[Key]) -> dict[str, str]:
    if isinstance(keys[0], str):
        return {"for_each": f"toset([{', '.join(map(_literal, keys))}])"}
    return {} if keys == [None] else {"count": str(len(keys))}


def _own_key(keys: list[Key]) -> str:
    return "each.key" if isinstance(keys[0], str) else "count.index"


def _literal(key: Key) -> str:
    return json.dumps(key, ensure_ascii=False).replace("${", "$${")


def _index(key: Key) -> str:
    return "" if key is None else f"[{_literal(key)}]"


def _suffix(key: Key) -> str:
    return "" if key is None else f"-{key}"


def _suffix_template(keys: list[Key]) -> str:
    return "" if keys == [None] else f"-${{{_own_key(keys)}}}"
