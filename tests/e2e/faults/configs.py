"""Seeded random configurations for the `faulty` provider. `var.release` goes from 1 to 2."""

from dataclasses import dataclass
from random import Random

from tests.e2e.faults.blocks import (
    Key,
    Resource,
    body,
    key_shapes,
    literal,
    own_key,
    protect_shared_ids,
    render,
    repetition,
    subscript,
    suffix,
    suffix_template,
)

SECRET = "swordfish-9d41c7"
Changes = tuple[tuple[str, ...], ...]
_USUAL = (("size",), ("size",), ("zone",), ("secret",))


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


def generate(rng: Random, changes: Changes = _USUAL) -> Configuration:
    """`changes` are the sets of arguments from which each changing resource draws one."""
    edges: list[Edge] = []
    root, inner, call = _scope(rng, [""], edges, changes), [], ""
    if rng.random() < 0.5:
        keys = rng.choice(key_shapes(rng))
        inner = _scope(rng, [f"m{suffix(key)}/" for key in keys], edges, changes)
        arguments = {"source": '"./m"', **repetition(keys), "release": "var.release"}
        arguments["prefix"] = f'"m{suffix_template(keys)}/"'
        if rng.random() < 0.5:
            awaited = rng.choice(root)
            arguments["depends_on"] = f"[{awaited.address}]"
            for resource in inner:
                resource.needs.append(awaited)
        call = f'\nmodule "m" {{\n{body(arguments)}}}\n'
    protect_shared_ids(root + inner)
    files = {"main.tf": render(root) + call, "terraform.tfvars": "release = 2\n"}
    return Configuration(files | ({"m/main.tf": render(inner)} if inner else {}), edges)


def _scope(rng: Random, prefixes: list[str], edges: list[Edge], changes: Changes) -> list[Resource]:
    shapes = key_shapes(rng)  # shared by the scope, so that [each.key] and [count.index] often line up
    resources: list[Resource] = []
    for number in range(rng.randint(3, 6)):
        kind = rng.choice(("faulty_vm", "faulty_vm", "faulty_bucket"))
        new = Resource(kind, f"r{number}", rng.choice(shapes), rng.random() < 0.4)
        # r0 always changes and r1 always watches all of it, so every configuration owes something.
        changing = rng.choice(changes) if number == 0 or rng.random() < 0.3 else ()
        new.arguments = _arguments(rng, new, changing)
        for trigger in rng.sample(resources, min(number, rng.choice((0, 1, 1, 1, 2)) or int(number == 1))):
            reference, pairs, attribute = _reference(rng, new, trigger, whole=number == 1)
            new.triggers.append(reference)
            new.needs.append(trigger)
            edges += [
                Edge(prefix + new.label + suffix(own), prefix + trigger.label + suffix(theirs), attribute)
                for prefix in prefixes
                for own, theirs in pairs
            ]
        if resources and rng.random() < 0.3:
            new.needs.append(other := rng.choice(resources))
            if other.type == "faulty_vm" and rng.random() < 0.6:
                instance = other.address + subscript(rng.choice(other.keys))
                new.arguments["link"] = f"{instance}.{rng.choice(('id', 'revision'))}"
            else:
                new.arguments["depends_on"] = f"[{other.address}]"
        resources.append(new)
    return resources


def _arguments(rng: Random, resource: Resource, changing: tuple[str, ...]) -> dict[str, str]:
    release = "var.release"
    if resource.keys != [None] and rng.random() < 0.4:
        release = f"{own_key(resource.keys)} == {literal(rng.choice(resource.keys))} ? var.release : 1"
    size, zone, secret = (release if name in changing else "1" for name in ("size", "zone", "secret"))
    return {
        **repetition(resource.keys),
        "name": f'"${{var.prefix}}{resource.label}{suffix_template(resource.keys)}"',
        "size": size,
        "zone": zone,
        # It changes only when the size does. Elsewhere it evaluates to null, as the unset variable of a module does.
        "tier": f'format("class-%d", {size})' if "size" in changing else "tostring(null)",
        "secret": f'sensitive(format("{SECRET}-%d", {secret}))',
    }


def _reference(
    rng: Random, dependent: Resource, trigger: Resource, whole: bool
) -> tuple[str, list[tuple[Key, Key]], str | None]:
    """Return the expression, the (dependent's key, trigger's key) pairs it joins, and its attribute."""
    if whole or rng.random() < 0.25:
        return trigger.address, [(own, theirs) for own in dependent.keys for theirs in trigger.keys], None
    if dependent.keys == trigger.keys != [None] and rng.random() < 0.8:
        index, pairs = f"[{own_key(dependent.keys)}]", [(key, key) for key in dependent.keys]
    else:
        theirs = rng.choice(trigger.keys)
        index, pairs = subscript(theirs), [(own, theirs) for own in dependent.keys]
    computed = "revision" if trigger.type == "faulty_vm" else "id"
    attribute = rng.choice((None, None, None, "id", computed, "size", "size", "zone", "secret", "link"))
    return trigger.address + index + (f".{attribute}" if attribute else ""), pairs, attribute
