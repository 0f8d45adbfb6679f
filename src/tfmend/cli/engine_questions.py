"""The questions of `apply` and `resume`, which read a line as the engines do."""

import sys
from collections.abc import Sequence

from tfmend.read.actions import ActionCall
from tfmend.report.as_the_engine import PUSH_QUESTION, REWIND_QUESTION, Approval, invoke_question, unanswered


class AtThePrompt:
    def __init__(self) -> None:
        self._piped: bytes | None = None

    def approves(self, approval: Approval) -> bool:
        try:
            print(approval.question(), end="", flush=True)
            answer = self._answer()
        except KeyboardInterrupt:
            print()
            print(unanswered(was_interrupted=True), end="", file=sys.stderr)
            return False
        if not answer.endswith(b"\n"):
            print(unanswered(was_interrupted=False), end="", file=sys.stderr)
            return False
        is_yes = answer.rstrip() == b"yes"
        print("\n" if is_yes else f"\n{approval.declined()}", end="", flush=True)
        return is_yes

    def wants_invoked(self, action_calls: Sequence[ActionCall]) -> bool:
        return _ask_on_terminal(invoke_question(action_calls))

    def wants_pushed(self) -> bool:
        return _ask_on_terminal(PUSH_QUESTION)

    def wants_rewound(self) -> bool:
        print(REWIND_QUESTION, end="", file=sys.stderr, flush=True)
        answer = self._answer()
        if sys.stdin and not sys.stdin.isatty():  # it was written for the plan, which cannot come without this
            print(file=sys.stderr)
            self._piped = answer
        return answer.rstrip() == b"yes"

    def _answer(self) -> bytes:
        answer, self._piped = self._piped, None
        return answer or (sys.stdin.buffer.readline() if sys.stdin else b"")


def _ask_on_terminal(question: str) -> bool:
    """What is piped in was written to answer the engine."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.buffer.readline().strip() == b"yes"
