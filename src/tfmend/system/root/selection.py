"""The evidence that the user named with flags: the plan, the state, the logs and so on."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from tfmend.errors import UsageError
from tfmend.system.files import is_stream, label

BACKEND, NONE = "backend", "none"
NOW = "now"
"""`--next-plan now` asks tfmend to make the next plan itself."""
HISTORY_SECONDS = 10.0


@dataclass
class TimeLimit:
    """How much longer a command may spend reading the backend's past state versions when --history was not given."""

    is_allowed: bool = field(default_factory=lambda: os.environ.get("TFMEND_HISTORY") != NONE)
    seconds: float = HISTORY_SECONDS


@dataclass(frozen=True)
class Selection:
    """The values of DIR, --plan, --state, --log and the other evidence flags.

    Evidence that is not named is looked for in the folder.
    """

    folder: Path | None = None
    plan: str | None = None
    state: str | None = None
    logs: Sequence[str] | None = None
    config: Path | None = None
    next_plan: str | None = None
    engine: str | None = None
    unit: str | None = None
    history: str | None = None
    """A folder of state versions, or BACKEND."""
    since: datetime | None = None
    variables: Sequence[str] | None = None
    """-var and -var-file flags, without which OpenTofu may not reach or decrypt the state."""
    plan_variables: Sequence[str] = ()
    """The -var and -var-file flags that only `plan` needs. They are here so that their values can be masked."""
    by_chdir: bool = False
    """Whether the user gave the folder with -chdir."""
    killed_at: int | None = None
    """The state's serial when a person said that the run was killed, by --unlock, by --adopt or at a prompt."""
    applies_a_fresh_plan: bool = False
    """Whether the command applies the named plan as it is, unless it is stale. The history is then read afterwards."""
    time_limit: TimeLimit = field(default_factory=TimeLimit, compare=False)

    @property
    def names_a_run(self) -> bool:
        return bool(self.plan or self.logs)

    @property
    def piped(self) -> str | None:
        """The name of the first plan or log that comes from stdin or a pipe, and so cannot be read again."""
        return next((label(name) for name in (self.plan, *(self.logs or ())) if name and is_stream(name)), None)

    def __post_init__(self) -> None:
        if [self.plan, self.state, self.next_plan, *(self.logs or ())].count("-") > 1:
            raise UsageError("Only one file can be read from stdin.")
