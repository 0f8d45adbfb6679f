"""Which receipts still hold. One is about an object, so it follows a rename and lapses when state disagrees."""

from collections.abc import Mapping

from tfmend.address import Address
from tfmend.timeline.identity import ObjectIndex, names_one_object
from tfmend.timeline.records import Evidence, Receipt


def receipts_in_force(
    evidence: Evidence, index: ObjectIndex, renamed: Mapping[Address, Address]
) -> dict[Address, Receipt]:
    """The receipts that still hold, by the address that each one's object has now."""
    in_force: dict[Address, Receipt] = {}
    for address, receipt in sorted(evidence.receipts.items(), key=lambda pair: pair[1].time):
        if (mark := receipt.fingerprint) is None:  # there was no object, or an older tfmend wrote it
            in_force[renamed.get(address, address)] = receipt
        elif not receipt.is_ahead_of(index.state):
            matching = index.with_fingerprint(address.type, mark, evidence.receipt_key)
            only = index.at(matching[0]) if len(matching) == 1 else None
            if address in matching:
                in_force[address] = receipt
            elif only and (len(mark.names) > 1 or names_one_object(only.item.id, only.values)):
                in_force[only.address] = receipt
    return in_force
