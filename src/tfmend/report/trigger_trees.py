"""The owed instances as trees under their triggers, folded by resource when there are many."""

from dataclasses import dataclass, field

from tfmend.core.expected import Origin
from tfmend.core.findings import Replacement
from tfmend.read.address import Address
from tfmend.report.reasons import trigger_change

MAX_SINGLE = 12


@dataclass(eq=False)
class Branch:
    """A node of a tree. A root is a trigger that is not itself owed, and has no members."""

    label: str
    members: list[Replacement] = field(default_factory=list)
    children: list["Branch"] = field(default_factory=list)
    parent: "Branch | None" = None

    def is_under(self, top: "Branch") -> bool:
        return self is top or (self.parent is not None and self.parent.is_under(top))


def chains(unfinished: list[Replacement], limit: int) -> tuple[list[Branch], int]:
    """The roots, and how many instances are past the limit on nodes."""
    name = str if len(unfinished) <= MAX_SINGLE else _block
    nodes: dict[object, Branch] = {}
    for each in unfinished:
        nodes.setdefault((name(each.address), each.verdict), Branch(name(each.address))).members.append(each)
    shown = list(nodes.values())[:limit]
    by_trigger = {
        spelling: node
        for node in reversed(shown)
        for each in node.members
        for spelling in (each.address, each.address.resource)
    }
    roots: dict[str, Branch] = {}
    for node in shown:
        first = node.members[0]
        node.label = str(first.address) if len(node.members) == 1 else f"{node.label} ({len(node.members):,} instances)"
        above = (by_trigger[each] for each in first.triggers if each in by_trigger)
        parent = next((each for each in above if not each.is_under(node)), None)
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
