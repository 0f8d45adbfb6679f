"""Values that differ in every plan: those of timestamp(), plantimestamp(), uuid() and bcrypt().

    resource "terraform_data" "always" { triggers_replace = timestamp() }

Every plan replaces this resource, and changes whatever uses it. Such changes do not mean that the approved plan is
unfinished (`always_changing`), and their new values are within the approval (`VolatileValues`).
"""

from collections.abc import Iterable
from functools import cached_property

from tfmend.lazy import nx
from tfmend.read.address import Address, output_address
from tfmend.read.config.dependencies import Dependencies, Node, NodeKind, node_of
from tfmend.read.config.modules import Config
from tfmend.read.config.reach import VOLATILE, Reaches
from tfmend.read.plan.plan import REPLACING, Action, Change, Plan, Reason


def always_changing(plan: Plan, config: Config | None) -> set[Address]:
    """The instances and outputs that the plan changes only because some value differs in every plan."""
    if config is None or not _calls_a_volatile_function(config):
        return set()
    causes, always = _Causes(plan, config), set[Address]()
    waiting = {address: causes.of(address, change) for address, change in plan.acting.items()}
    waiting |= {output_address(name): causes.of_output(name) for name in plan.outputs}
    # A change that follows other changes joins the result once all of those have joined it.
    while True:
        other_blocks = {address.block for address in waiting}
        ready = [
            address for address, blocks in waiting.items() if blocks is not None and blocks.isdisjoint(other_blocks)
        ]
        if not ready:
            return always
        always.update(ready)
        waiting = {address: blocks for address, blocks in waiting.items() if address not in always}


class VolatileValues:
    """Which values of a plan may differ from the approved plan's although no code or input has changed."""

    def __init__(self, plan: Plan, config: Config) -> None:
        self._plan, self._config = plan, config
        self._reaches, self._graph = Reaches(config), Dependencies(config.modules)

    def includes(self, address: Address, attribute: str) -> bool:
        """Whether the attribute reaches a volatile function, directly or through another changing resource."""
        if not self._blocks:
            return False
        block = self._config.block(address)
        if block is None or attribute not in block.arguments:  # a computed one, such as tags_all from tags
            return address.block in self._blocks
        reach, used = self._reaches.of(address, attribute), self._graph.used_by(node_of(address), {attribute})
        return bool(reach and reach.is_volatile) or any(node.block in self._blocks for node in used)

    @cached_property
    def _blocks(self) -> set[str]:
        """The blocks that change in this plan and reach a volatile function, directly or through one another."""
        if not _calls_a_volatile_function(self._config):
            return set()
        acting, volatile = {address.block: address for address in self._plan.acting}, set[str]()
        users: nx.DiGraph[str] = nx.DiGraph()
        users.add_nodes_from(acting)
        for name, address in acting.items():
            block, whole = (
                self._config.block(address),
                self._reaches.of_block(address, self._plan.providers.get(address, "")),
            )
            if whole and (whole.arguments.is_volatile or whole.provider.is_volatile):
                volatile.add(name)
            used = self._graph.used_by(node_of(address), block.arguments - {"depends_on"}) if block else []
            users.add_edges_from((node.block, name) for node in used if node.block in acting)
        return volatile.union(*nx.bfs_layers(users, list(volatile)))


def _calls_a_volatile_function(config: Config) -> bool:
    modules = set(config.modules.values())
    texts = (text for module in modules for labels in module.blocks for text in module.texts(labels))
    return any(name in text for text in texts for name in VOLATILE)


class _Causes:
    """Finds, for a change, the other changing blocks that cause it.

    An empty set means that a volatile function is the only cause. None means that the change has a real cause of its
    own, such as an edited value or a taint.
    """

    def __init__(self, plan: Plan, config: Config) -> None:
        self._config, self._reaches, self._graph = config, Reaches(config), Dependencies(config.modules)
        self._changing = {address.block for address in plan.acting}

    def of(self, address: Address, change: Change) -> set[str] | None:
        block, details = self._config.block(address), change.details()
        is_asked_for = change.reason in (Reason.TAINTED, Reason.REQUESTED)
        if block is None or details is None or is_asked_for or change.action not in (Action.UPDATE, *REPLACING):
            return None
        changed = [delta for delta in details.changing if delta.path[0] in block.arguments]
        steady = [delta for delta in changed if not self._is_volatile(address, str(delta.path[0]))]
        followed = self._changing_behind(node_of(address), {str(delta.path[0]) for delta in steady})
        if change.reason is Reason.TRIGGERED:
            triggers = (Address(address.module, trigger.type, trigger.name).block for trigger in block.triggers)
            followed |= self._changing.intersection(triggers)
        has_a_cause = followed or (changed and not steady)
        return followed if has_a_cause and not any(delta.known for delta in steady) else None

    def of_output(self, name: str) -> set[str] | None:
        followed = self._changing_behind(Node((), NodeKind.OUTPUT, ("output", name)), {"value"})
        return followed if followed or self._is_volatile(output_address(name), "value") else None

    def _is_volatile(self, address: Address, argument: str) -> bool:
        reach = self._reaches.of(address, argument)
        return reach is not None and reach.is_volatile

    def _changing_behind(self, node: Node, arguments: set[str]) -> set[str]:
        """The changing blocks whose values reach those arguments, also through all that a data source depends on."""
        used = self._graph.used_by(node, arguments) if arguments else []
        behind_data: Iterable[Node] = (
            reached for reached, _ in self._graph.walk(n for n in used if n.labels[0] == "data")
        )
        return self._changing & {
            reached.block for reached in (*used, *behind_data) if reached.kind is NodeKind.RESOURCE
        }
