"""A seeded root module that changes over time. Instances go by their `name` attribute, which no rename touches."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random

from tests.e2e.faults import blocks
from tests.e2e.faults.blocks import Key, Resource, literal, own_key, subscript, suffix, suffix_template
from tests.e2e.faults.cloud import Values
from tests.e2e.faults.configs import SECRET, Edge

LAST_RELEASE = 9  # one digit, so that no secret is the start of another
_SETTINGS = ("size", "zone", "secret")
_MADE_UP = {"faulty_vm": "revision", "faulty_bucket": "id", "faulty_password": "result"}


@dataclass(frozen=True)
class _Rule:
    """An item of `replace_triggered_by`. `instance` is "all", "own" or a position among the trigger's keys."""

    trigger: "_Node"
    instance: int | str
    attribute: str | None


@dataclass(frozen=True)
class _Bump:
    """From `release` on, the setting has that number: on the instance at `position`, or on all."""

    release: int
    setting: str
    position: int | None


@dataclass(eq=False)
class _Node(Resource):
    name: str = ""
    rules: list[_Rule] = field(default_factory=list)
    bumps: list[_Bump] = field(default_factory=list)
    link: tuple["_Node", str] | None = None


class Root:
    def __init__(self, rng: Random, unique_names: bool) -> None:
        """With `unique_names`, as in a real service, an object known only by its name is never created first."""
        self.release = 1
        self._by_variable = rng.random() < 0.5  # otherwise a release edits the resources themselves
        self._module_keys = rng.choice(blocks.key_shapes(rng)) if rng.random() < 0.2 else None
        self._nodes = _nodes(rng)
        if unique_names:
            for node in blocks.created_first(self._nodes):
                node.type = "faulty_vm" if node.type == "faulty_bucket" else node.type
        self._moves: list[str] = []
        self._renamed: list[_Node] = []
        _schedule(rng, self._nodes)
        self._retagged_in = rng.randint(2, 2 * LAST_RELEASE)

    def files(self) -> dict[str, str]:
        for node in self._nodes:
            node.arguments = self._arguments(node)
            node.triggers = [_reference(node, rule) for rule in node.rules]
        blocks.protect_shared_ids(self._nodes)
        resources = blocks.render(self._nodes) + 'variable "mode" { default = null }\n' + "".join(self._moves)
        files = {"main.tf": resources, "terraform.tfvars": f"release = {self.release if self._by_variable else 1}\n"}
        files["provider.tf"] = f'provider "faulty" {{ default_tag = "{self.release >= self._retagged_in}" }}\n'
        if keys := self._module_keys:
            call = {"source": '"./m"', **blocks.repetition(keys), "release": "var.release"}
            call["prefix"] = f'"m{suffix_template(keys)}/"'
            files |= {
                "main.tf": f'{blocks.render([])}\nmodule "m" {{\n{blocks.body(call)}}}\n',
                "m/main.tf": resources,
            }
        return files

    def addresses(self) -> dict[str, str]:
        return {
            _name(prefix, node, key): module + node.address + subscript(key)
            for module, prefix, node in self._placed()
            for key in node.keys
        }

    def edges(self) -> list[Edge]:
        return [
            Edge(_name(prefix, node, own), _name(prefix, rule.trigger, theirs), rule.attribute)
            for _, prefix, node in self._placed()
            for rule in node.rules
            for own in node.keys
            for theirs in _watched_keys(rule, own)
        ]

    def settings(self) -> dict[str, Values]:
        """The values that the present release gives each instance."""
        return {
            _name(prefix, node, key): {setting: self._value(node, position, setting) for setting in _SETTINGS}
            for _, prefix, node in self._placed()
            for position, key in enumerate(node.keys)
        }

    def rename(self, rng: Random, with_block: bool) -> str:
        """Give a resource a new label, or turn its count into for_each. Each happens to a resource once at most."""
        fresh = [node for node in self._nodes[:-1] if node not in self._renamed]
        counted = [node for node in fresh if node.keys == [0, 1] and not self._shares_keys(node)]
        if not fresh:
            return "nothing"
        if counted and rng.random() < 0.7:
            node = rng.choice(counted)
            node.keys = [str(key) for key in node.keys]
            moves = [(node.address + subscript(int(key)), node.address + subscript(key)) for key in node.keys]
            story = f"{node.name} to for_each"
        else:
            node = rng.choice(fresh)
            old, node.label = node.address, f"{node.label}_new"
            moves, story = [(old, node.address)], f"{node.name} to {node.label}"
        self._renamed.append(node)
        if with_block:
            self._moves += [f"\nmoved {{\n{blocks.body({'from': old, 'to': new})}}}\n" for old, new in moves]
        return story

    def _shares_keys(self, node: _Node) -> bool:
        """`[count.index]` would miss once only one side has string keys."""
        return any(
            rule.instance == "own" and node in (each, rule.trigger) for each in self._nodes for rule in each.rules
        )

    def _placed(self) -> Iterator[tuple[str, str, _Node]]:
        """Each resource in each module instance, with the prefixes of its addresses and its names."""
        scopes = [(f"module.m{subscript(key)}.", f"m{suffix(key)}/") for key in self._module_keys or ()]
        return ((module, prefix, node) for module, prefix in scopes or [("", "")] for node in self._nodes)

    def _value(self, node: _Node, position: int, setting: str) -> str:
        bumps = (bump for bump in node.bumps if bump.setting == setting and bump.position in (None, position))
        number = max((bump.release for bump in bumps if bump.release <= self.release), default=1)
        return f"{SECRET}-{number}" if setting == "secret" else str(number)

    def _arguments(self, node: _Node) -> dict[str, str]:
        size, zone, secret = (self._expression(node, setting) for setting in _SETTINGS)
        arguments = {
            **blocks.repetition(node.keys),
            "name": f'"${{var.prefix}}{node.name}{suffix_template(node.keys)}"',
            "size": size,
            "zone": zone,
            "secret": f'sensitive(format("{SECRET}-%d", {secret}))',
            "mode": "var.mode",
            "disk": "[{ size = 1, tags = null }]",
        }
        if node.link:
            other, attribute = node.link
            arguments["link"] = f"{other.address}{subscript(other.keys[0])}.{attribute}"
        return arguments

    def _expression(self, node: _Node, setting: str) -> str:
        expression = "1"
        for bump in node.bumps:
            if bump.setting != setting or (bump.release > self.release and not self._by_variable):
                continue
            tests = [f"var.release >= {bump.release}"] if self._by_variable else []
            if bump.position is not None:
                tests.append(f"{own_key(node.keys)} == {literal(node.keys[bump.position])}")
            expression = f"{' && '.join(tests)} ? {bump.release} : {expression}" if tests else str(bump.release)
        return expression


def _nodes(rng: Random) -> list[_Node]:
    """r0 is a trigger, each later one watches an earlier one, and the last has no part in any of it."""
    shapes = [[None], *blocks.key_shapes(rng)]
    nodes: list[_Node] = []
    for number in range(rng.randint(3, 4)):
        kind = rng.choices(list(_MADE_UP), (5, 2, 3))[0]
        node = _Node(kind, f"r{number}", rng.choice(shapes), number > 0 and rng.random() < 0.6, name=f"r{number}")
        triggers = rng.sample(nodes, min(number, rng.choice((1, 1, 1, 2))))
        node.rules = [_rule(rng, node, trigger, whole=number == 1) for trigger in triggers]
        node.needs += triggers
        vms = [each for each in nodes if each.type == "faulty_vm"]
        if vms and rng.random() < 0.25:
            node.link = (rng.choice(vms), rng.choice(("id", "revision")))
            node.needs.append(node.link[0])
        nodes.append(node)
    return [*nodes, _Node("faulty_vm", "other", [None], False, name="other")]


def _rule(rng: Random, dependent: _Node, trigger: _Node, whole: bool) -> _Rule:
    if rng.random() < 0.3:
        return _Rule(trigger, "all", None)
    aligned = dependent.keys == trigger.keys != [None] and rng.random() < 0.7
    attributes = (None, None, "id", _MADE_UP[trigger.type], "size", "size", "zone", "secret", "link")
    instance = "own" if aligned else rng.randrange(len(trigger.keys))
    return _Rule(trigger, instance, None if whole else rng.choice(attributes))


def _schedule(rng: Random, nodes: list[_Node]) -> None:
    watched = [rule.trigger for node in nodes for rule in node.rules]
    for release in range(2, LAST_RELEASE + 1):
        changing = [rng.choice(watched)] if rng.random() < 0.8 else [nodes[-1]]
        if rng.random() < 0.3:
            changing.append(rng.choice(nodes))
        for node in changing:
            position = rng.randrange(2) if node.keys != [None] and rng.random() < 0.3 else None
            node.bumps.append(_Bump(release, rng.choice(("size", "size", "zone", "secret")), position))


def _reference(dependent: _Node, rule: _Rule) -> str:
    if rule.instance == "all":
        return rule.trigger.address
    own = rule.instance == "own"
    index = f"[{own_key(dependent.keys)}]" if own else subscript(rule.trigger.keys[rule.instance])
    return rule.trigger.address + index + (f".{rule.attribute}" if rule.attribute else "")


def _watched_keys(rule: _Rule, own: Key) -> list[Key]:
    if rule.instance == "all":
        return rule.trigger.keys
    return [own if rule.instance == "own" else rule.trigger.keys[rule.instance]]


def _name(prefix: str, node: _Node, key: Key) -> str:
    return prefix + node.name + suffix(key)
