"""Arranges the unfinished replacements as trees under their triggers, for the text and Markdown reports.

For example:

    aws_api_gateway_rest_api.orders (an update in place)
    └─ lost aws_api_gateway_deployment.orders
"""

from dataclasses import dataclass, field

from tfmend.core.expected import Origin
from tfmend.core.findings import Replacement
from tfmend.read.address import Address
from tfmend.report.reasons import trigger_change

MAX_SINGLE = 12
"""With more unfinished replacements than this, the instances of one resource with one verdict share a node."""


@dataclass(eq=False)
class Branch:
    """A node of a tree. `members` has the replacements that the node stands for.

    A root has no members. It stands for a trigger that is not itself among the replacements shown.
    """

    label: str
    members: list[Replacement] = field(default_factory=list)
    children: list["Branch"] = field(default_factory=list)
    parent: "Branch | None" = None

    def is_under(self, top: "Branch") -> bool:
        return self is top or (self.parent is not None and self.parent.is_under(top))


def trigger_trees(unfinished: list[Replacement], limit: int) -> tuple[list[Branch], int]:
    """The roots of the trees, and how many instances were left out to keep within `limit` nodes."""
    name = str if len(unfinished) <= MAX_SINGLE else _block
    nodes: dict[object, Branch] = {}
    for replacement in unfinished:
        nodes.setdefault(
            (name(replacement.address), replacement.verdict), Branch(name(replacement.address))
        ).members.append(replacement)
    shown = list(nodes.values())[:limit]
    # A trigger can name one instance or a whole resource, so a node is found under both addresses.
    by_trigger = {
        spelling: node
        for node in reversed(shown)
        for member in node.members
        for spelling in (member.address, member.address.resource)
    }
    roots: dict[str, Branch] = {}
    for node in shown:
        first = node.members[0]
        node.label = str(first.address) if len(node.members) == 1 else f"{node.label} ({len(node.members):,} instances)"
        candidates = (by_trigger[trigger] for trigger in first.triggers if trigger in by_trigger)
        parent = next((candidate for candidate in candidates if not candidate.is_under(node)), None)
        if parent is None:
            spell = str if len(node.members) == 1 else _block
            label = (
                ", ".join(list(dict.fromkeys(map(spell, first.triggers)))[:3])
                or "(-replace, or a trigger that the evidence does not name)"
            )
            label = "(its own provisioner)" if first.expected.origin is Origin.HALF_BUILT else label
            if len(first.triggers) == 1 and (change := trigger_change(first)):
                label += " (an update in place)" if change == "update" else " (a replacement)"
            parent = roots.setdefault(label, Branch(label))
        parent.children.append(node)
        node.parent = parent
    return list(roots.values()), len(unfinished) - sum(len(node.members) for node in shown)


def _block(address: Address) -> str:
    return address.block
