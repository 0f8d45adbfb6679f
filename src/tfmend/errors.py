"""The errors that users see, and the exit codes beyond 0, 1 and 2."""

MUST_ACT = 3
"""The exit code when tfmend cannot go on until a person has acted."""
NOTHING_TO_DO = 4
"""The exit code of `tfmend if-owed` when no work is left. The recovery script that called it then exits with 0."""


class TfmendError(Exception):
    """Something that stops a command: where, what is wrong, and what to do next.

    Its text is a sentence with no full stop. Write `problem` as a clause that opens with "it" or "its" where you can,
    since `source` then takes that word's place: "tfplan is not a file". Any other clause follows "For SOURCE,".
    """

    exit_code = 1

    def __init__(self, source: str, problem: str, next_step: str) -> None:
        super().__init__(_sentence(source, problem))
        self.source = source
        self.problem = problem
        self.next_step = next_step

    @classmethod
    def of(cls, error: OSError, source: object) -> "TfmendError":
        """The error for a failed file operation. It names `source` if the OSError names no file."""
        problem = f"it could not be read or written ({error.strerror})"
        return cls(str(error.filename or source), problem, "Check the path, its permissions and the disk.")

    @property
    def in_full(self) -> str:
        return f"{self}. {self.next_step}".rstrip()


def _sentence(source: str, problem: str) -> str:
    """Join the two. Only an article gets a capital, since a file's name or an address must keep its case."""
    source = "the current folder" if source == "." else source
    pronoun, _, rest = problem.partition(" ")
    if pronoun not in ("it", "its"):
        return f"For {source}, {problem}"
    subject = source[0].upper() + source[1:] if source.startswith(("the ", "this ", "a ")) else source
    return f"{subject} {rest}" if pronoun == "it" else f"{subject}'s {rest}"


class StoppedError(TfmendError):
    """A recovery cannot go on until a person has acted."""

    exit_code = MUST_ACT


class UsageError(Exception):
    """Arguments that cannot go together."""


def to_install(extra: str) -> str:
    """The next step for a user who lacks an optional dependency.

    It never says `pip install tfmend`. The project is not on PyPI, so that could fetch a stranger's package.
    """
    return f"In a clone of tfmend, run: pip install '.[{extra}]'"


class ExplainedStopError(Exception):
    """A recovery waits for a person, and has printed why and what to type. The exit code is `MUST_ACT`."""
