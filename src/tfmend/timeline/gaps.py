"""What the time that no run accounts for shows of one dependent."""

from enum import StrEnum, auto
from typing import NamedTuple

from tfmend.address import Address
from tfmend.evidence.versions import Stamp


class GapKind(StrEnum):
    """The worst first. A checkpoint stores these names."""

    OLDER = auto()
    """It is older than a change of its trigger."""
    NO_TRACE = auto()
    """Its trigger changed, and its own replacement would not show."""
    AFTER_FAILURE = auto()
    """It waited for something that an earlier run left damaged."""
    AFTER_LOG = auto()
    """It is as a log left it, and no state shows what its trigger was then."""
    UNVERIFIABLE = auto()
    """As NO_TRACE, but it is destroyed before its trigger changes, so only targeting can lose it."""
    UNSEEN = auto()

    @property
    def is_debt(self) -> bool:
        return self in (GapKind.OLDER, GapKind.NO_TRACE)

    @property
    def is_doubt(self) -> bool:
        return self in (GapKind.AFTER_FAILURE, GapKind.AFTER_LOG)


class GapFinding(NamedTuple):
    dependent: Address
    kind: GapKind
    after: Stamp
    until: Stamp
    trigger: Address | None = None
    is_sure: bool = False
    """The trigger surely fired."""

    @property
    def is_loss(self) -> bool:
        return self.kind is GapKind.OLDER and self.is_sure

    @property
    def needs_an_end(self) -> bool:
        """Whether it stays until someone replaces or accepts the dependent. The rest only limits the coverage."""
        return self.kind.is_debt or self.kind.is_doubt
