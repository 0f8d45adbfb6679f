"""Resources of the `faulty` provider, and their HCL."""

import json
from dataclasses import dataclass, field
from random import Random

from tests.e2e.faults.provider import REQUIRED_PROVIDERS

_KEYS = ("a", "0", 'say "hi"', "it's", "two words", "${x}", "x: Creating...", "zürich", "a\\b", "b.c[0]", "$HOME")
Key = int | str | None


@dataclass(eq=False)
class Resource:
    type: str
    label: str
    keys: list[Key]
    create_before_destroy: bool
    arguments: dict[str, str] = field(default_factory=dict)
    needs: list["Resource"] = field(default_factory=list)
    triggers: list[str] = field(default_factory=list)

    @property
    def address(self) -> str:
        return f"{self.type}.{self.label}"


def key_shapes(rng: Random) -> list[list[Key]]:
    return [[None], [0, 1], rng.sample(_KEYS, 2)]


def created_first(resources: list[Resource]) -> set[Resource]:
    """Those under create_before_destroy, inherited too."""
    found = {resource for resource in resources if resource.create_before_destroy}
    for resource in reversed(resources):
        if resource in found:
            found.update(resource.needs)
    return found


def protect_shared_ids(resources: list[Resource]) -> None:
    """Deleting the old bucket would delete the new one."""
    for resource in created_first(resources):
        if resource.type == "faulty_bucket":
            resource.arguments["skip_destroy"] = "true"


def render(resources: list[Resource]) -> str:
    blocks = [REQUIRED_PROVIDERS, 'variable "release" {}\n', 'variable "prefix" {\n  default = ""\n}\n']
    for resource in resources:
        lifecycle = {"create_before_destroy": "true"} if resource.create_before_destroy else {}
        if resource.triggers:
            lifecycle["replace_triggered_by"] = f"[{', '.join(resource.triggers)}]"
        lines = body(resource.arguments) + (f"  lifecycle {{\n{body(lifecycle, 4)}  }}\n" if lifecycle else "")
        blocks.append(f'resource "{resource.type}" "{resource.label}" {{\n{lines}}}\n')
    return "\n".join(blocks)


def body(arguments: dict[str, str], indent: int = 2) -> str:
    return "".join(f"{' ' * indent}{name} = {value}\n" for name, value in arguments.items())


def repetition(keys: list[Key]) -> dict[str, str]:
    if isinstance(keys[0], str):
        return {"for_each": f"toset([{', '.join(map(literal, keys))}])"}
    return {} if keys == [None] else {"count": str(len(keys))}


def own_key(keys: list[Key]) -> str:
    return "each.key" if isinstance(keys[0], str) else "count.index"


def literal(key: Key) -> str:
    return json.dumps(key, ensure_ascii=False).replace("${", "$${")


def subscript(key: Key) -> str:
    return "" if key is None else f"[{literal(key)}]"


def suffix(key: Key) -> str:
    return "" if key is None else f"-{key}"


def suffix_template(keys: list[Key]) -> str:
    return "" if keys == [None] else f"-${{{own_key(keys)}}}"
