"""The owed instances as trees under their triggers, folded by resource when there are many."""

from dataclasses import dataclass, field

from tfmend.address import Address
from tfmend.verdicts.findings import Replacement

MAX_SINGLE = 12


@dataclass
class Branch:
    """A node of a tree. A root is a trigger that is not itself owed, and has no members."""

    label: str
    members: list[Replacement] = field(default_factory=list)
    children: list["Branch"] = field(default_factory=list)


def chains(owed: list[Replacement], limit: int) -> tuple[list[Branch], int]:
    """The roots, and how many instances are past the limit on nodes."""
    name = str if len(owed) <= MAX_SINGLE else _block
    nodes: dict[object, Branch] = {}
    for each in owed:
        nodes.setdefault((name(each.address), each.verdict), Branch(name(each.address))).members.append(each)
    shown = list(nodes.values())[:limit]
    by_trigger = {
        spelling: node
        for node in reversed(shown)
        for each in node.members
        for spelling in (each.address, each.address.resource)
    }
    roots: dict[str, Branch] = {}
    parents: dict[int, Branch] = {}
    for node in shown:
        first = node.members[0]
        node.label = str(first.address) if len(node.members) == 1 else f"{node.label} ({len(node.members):,} instances)"
        parent = next(
            (
                by_trigger[each]
                for each in first.triggers
                if each in by_trigger and not _is_under(by_trigger[each], node, parents)
            ),
            None,
        )
        if parent is None:
            spell = str if len(node.members) == 1 else _block
            label = (
                ", ".join(list(dict.fromkeys(map(spell, first.triggers)))[:3])
                or "(-replace, or a trigger that the evidence does not name)"
            )
            parent = roots.setdefault(label, Branch(label))
        parent.children.append(node)
        parents[id(node)] = parent
    return list(roots.values()), len(owed) - sum(len(node.members) for node in shown)


def _block(address: Address) -> str:
    return address.block


def _is_under(node: Branch | None, top: Branch, parents: dict[int, Branch]) -> bool:
    while node is not None and node is not top:
        node = parents.get(id(node))
    return node is top
