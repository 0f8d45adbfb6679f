"""The one error that users see."""


class TfmendError(Exception):
    """Something that stops a command: where, what is wrong, and what to do next."""

    def __init__(self, source: str, problem: str, next_step: str) -> None:
        super().__init__(f"{source}: {problem}")
        self.source = source
        self.problem = problem
        self.next_step = next_step


class UsageError(Exception):
    """Arguments that cannot go together."""
