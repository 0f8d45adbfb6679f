"""Whether a failed run is tried again, and after what pause."""

import random
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from tfmend.causes.signatures import Advice, Cause, Signature
from tfmend.diagnosis.model import Failure
from tfmend.report import messages
from tfmend.report.lines import Line

MAX_PAUSE_SECONDS = 300
NEVER = (Cause.INTERRUPTED, Cause.KILLED, Cause.STATE_WRITE)


@dataclass
class Retries:
    """One command's tries, shared by its plans and applies."""

    most: int = 0
    also_on: Collection[Cause] = ()
    first_pause: float = 0
    made: int = 0

    def wait_after(self, failures: Collection[Failure | Signature], say: Callable[[Iterable[Line]], None]) -> bool:
        """Whether to try again, now that the pause is over. Ctrl-C ends the pause, with a no."""
        if not self.most:
            return False
        if self.made >= self.most or not failures or not all(map(self._may_pass, failures)):
            say(messages.not_tried_again(self.made, is_spent=self.made >= self.most))
            return False
        grown = min(self.first_pause * 2 ** min(self.made, 30), max(self.first_pause, MAX_PAUSE_SECONDS))
        seconds, self.made = grown * random.uniform(1, 1.25), self.made + 1
        try:
            say(messages.trying_again(sorted({each.cause for each in failures}), seconds, self.made, self.most))
            time.sleep(seconds)
        except KeyboardInterrupt:
            say(messages.interrupted())
            self.most = 0
        return self.most > 0

    def _may_pass(self, failure: Failure | Signature) -> bool:
        return failure.cause not in NEVER and (failure.advice is not Advice.FIX_FIRST or failure.cause in self.also_on)
