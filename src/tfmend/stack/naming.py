"""Which name in a paste is the stack's."""

from collections.abc import Callable, Sequence

from tfmend.stack.columns import Row
from tfmend.stack.events import STACK_TYPE, SUMMARY, USER_INITIATED

# What gives a stack's own rows away, the surest sign first.
_SIGNS: tuple[Callable[[Row], bool], ...] = (
    lambda row: row.reason.startswith(USER_INITIATED),
    lambda row: "-" in row.logical_id and "/" not in row.logical_id,  # logical ids are alphanumeric
    lambda row: "_CLEA" in row.status or row.reason.startswith(SUMMARY),
    lambda row: "ROLLBACK" in row.status and not row.status.startswith("IMPORT"),
)


def stack_names(rows: Sequence[Row]) -> set[str]:
    """The stacks that the rows show, less those nested in another, which bear its name as a prefix."""
    names = {row.stack for row in rows} - {""}
    possible = [row for row in rows if STACK_TYPE.startswith(row.kind)]
    for sign in _SIGNS:
        names = names or {row.logical_id for row in possible if sign(row)}
    if not names and len(rows) > 1 and rows[0].kind == STACK_TYPE and rows[0].logical_id == rows[-1].logical_id:
        names = {rows[0].logical_id}
    parents = {parent for name in names for parent in _parents(name)}
    names |= parents & {row.logical_id for row in possible}  # a paste may lack the row that starts the parent
    return {name for name in names if _parents(name).isdisjoint(names)}


def is_nested(name: str, parent: str) -> bool:
    return parent in _parents(name)


def _parents(name: str) -> set[str]:
    """The names that its parent could have. AWS names a nested stack PARENT-LogicalId-RANDOM."""
    parts = name[:256].split("-")
    if not (parts[-1].isupper() and len(parts[-1]) > 9):
        return set()
    return {"-".join(parts[:end]) for end in range(1, len(parts) - 1)}
