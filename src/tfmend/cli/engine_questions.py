"""The questions that `apply` and `resume` ask. As in the engines, the answer is one line, and only "yes" agrees."""

import sys
from collections.abc import Sequence

from tfmend.read.actions import ActionCall
from tfmend.report.as_the_engine import PUSH_QUESTION, REWIND_QUESTION, Approval, invoke_question, unanswered
from tfmend.text import printable


class AtThePrompt:
    """Asks on stdin. It implements the `Person` protocol of tfmend.recover.prompter."""

    def __init__(self, if_unanswered: str = "") -> None:
        """`if_unanswered` is printed after the engine's own error, if stdin ends before the answer."""
        self._if_unanswered = if_unanswered
        self._piped_answer: bytes | None = None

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
            print(self._if_unanswered, end="", file=sys.stderr)
            return False
        is_yes = answer.rstrip() == b"yes"
        print("\n" if is_yes else f"\n{approval.declined()}", end="", flush=True)
        return is_yes

    def wants_invoked(self, action_calls: Sequence[ActionCall]) -> bool:
        return _ask_on_terminal(invoke_question(action_calls))

    def wants_pushed(self) -> bool:
        return _ask_on_terminal(PUSH_QUESTION)

    def confirms(self, question: str) -> bool:
        return _ask_on_terminal(f"\n{printable(question)}\nOnly 'yes' will be accepted: ")

    def wants_rewound(self) -> bool:
        print(REWIND_QUESTION, end="", file=sys.stderr, flush=True)
        answer = self._answer()
        # `echo yes | tfmend resume` gives one answer, meant for the plan. The rewind must come before the plan can be
        # made, so that answer serves for both questions.
        if sys.stdin and not sys.stdin.isatty():
            print(file=sys.stderr)
            self._piped_answer = answer
        return answer.rstrip() == b"yes"

    def _answer(self) -> bytes:
        answer, self._piped_answer = self._piped_answer, None
        return answer or (sys.stdin.buffer.readline() if sys.stdin else b"")


def _ask_on_terminal(question: str) -> bool:
    """Ask only if stdin is a terminal, and otherwise answer no. A piped "yes" was meant for the engine's question."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.buffer.readline().strip() == b"yes"
