"""Writing a reference back as HCL."""

from tfmend.address import Address
from tfmend.evidence.config.model import Index, Reference
from tfmend.evidence.config.references import Step


def spelt(reference: Reference, own_key: str) -> str:
    """The reference as HCL. `own_key` is each.key or count.index."""
    key = "" if reference.key is None else _index(reference.key, own_key)
    dotted = (True, *reference.dotted)
    steps = (
        f".{step}" if is_dotted else _index(step, own_key)
        for step, is_dotted in zip(reference.path, dotted, strict=False)
    )
    return reference.resource + key + "".join(steps)


def _index(step: Step, own_key: str) -> str:
    return f"[{own_key}]" if isinstance(step, Index) else str(Address("", "", "", step)).removeprefix(".")
