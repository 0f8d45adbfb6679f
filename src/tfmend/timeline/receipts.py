"""Which receipts still hold. One is about an object, so it follows a rename and lapses when state disagrees."""

from collections.abc import Mapping

from tfmend.address import Address
from tfmend.evidence.state import State
from tfmend.timeline.identity import fingerprint, names_one_object
from tfmend.timeline.records import Evidence, Receipt


def receipts_in_force(evidence: Evidence, state: State, renamed: Mapping[Address, Address]) -> dict[Address, Receipt]:
    """By the address that each one's object has now."""
    digests: dict[tuple[str, tuple[str, ...]], dict[str, list[Address]]] = {}

    def holders(type_: str, names: tuple[str, ...]) -> dict[str, list[Address]]:
        if (type_, names) not in digests:
            found = digests[type_, names] = {}
            for address, item in state.objects.items():
                if address.type == type_:
                    digest = fingerprint(state.attributes(item), names, evidence.receipt_key).digest
                    found.setdefault(digest, []).append(address)
        return digests[type_, names]

    in_force: dict[Address, Receipt] = {}
    for address, receipt in sorted(evidence.receipts.items(), key=lambda pair: pair[1].time):
        if (mark := receipt.fingerprint) is None:  # there was no object, or an older tfmend wrote it
            in_force[renamed.get(address, address)] = receipt
            continue
        if _is_ahead_of(receipt, state):
            continue
        matching = holders(address.type, mark.names).get(mark.digest, [])
        if address in matching:
            in_force[address] = receipt
        elif len(matching) == 1 and (len(mark.names) > 1 or _has_own_id(state, matching[0])):
            in_force[matching[0]] = receipt
    return in_force


def _is_ahead_of(receipt: Receipt, state: State) -> bool:
    """Whether it is of another state, or of a time that this one has not reached or was rolled back from."""
    if receipt.lineage and state.lineage and receipt.lineage != state.lineage:
        return True
    return receipt.serial is not None and state.serial is not None and state.serial < receipt.serial


def _has_own_id(state: State, address: Address) -> bool:
    item = state.objects[address]
    return names_one_object(item.id, state.attributes(item))
