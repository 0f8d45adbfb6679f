"""The errors that users see, and the exit codes beyond 0, 1 and 2."""

MUST_ACT = 3
"""A person must act."""
NOTHING_TO_DO = 4
"""From `if-owed`, which ends its script with 0."""


class TfmendError(Exception):
    """Something that stops a command: where, what is wrong, and what to do next."""

    exit_code = 1

    def __init__(self, source: str, problem: str, next_step: str) -> None:
        super().__init__(f"{source}: {problem}")
        self.source = source
        self.problem = problem
        self.next_step = next_step

    @classmethod
    def of(cls, error: OSError, source: object) -> "TfmendError":
        """`source` serves where the error names no file."""
        return cls(str(error.filename or source), str(error.strerror), "Check the path, its permissions and the disk.")

    @property
    def in_full(self) -> str:
        return f"{self}. {self.next_step}"


class StoppedError(TfmendError):
    """A recovery cannot go on until a person has acted."""

    exit_code = MUST_ACT


class UsageError(Exception):
    """Arguments that cannot go together."""


def to_install(extra: str) -> str:
    """Never by name alone: the project is not on PyPI, so that could fetch a stranger's package."""
    return f"In a clone of tfmend, run: pip install '.[{extra}]'"
