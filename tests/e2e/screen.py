"""The wizard in a real pseudo-terminal of 80 by 24."""

import time

import pexpect
import pyte

from tests.support import TFMEND

ENTER, DOWN, CTRL_C = "\r", "\x1b[B", "\x03"


class Screen:
    def __init__(self, folder, env, *args):
        self.child = pexpect.spawn(
            TFMEND, list(args), cwd=folder, env=env | {"TERM": "xterm"}, dimensions=(24, 80), encoding="utf-8"
        )
        self.screen = pyte.Screen(80, 24)
        self.screen.write_process_input = self.child.send  # answers the cursor position request
        self.stream = pyte.Stream(self.screen)
        self.output = ""

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    def _read(self):
        data = self.child.read_nonblocking(65536, 0.2)
        self.output += data
        self.stream.feed(data)

    def answer(self, prompt, keys):
        """Wait until `prompt` is on the screen and the screen is still, then type."""
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            try:
                self._read()
            except pexpect.TIMEOUT:
                if prompt in self.text:
                    self.child.send(keys)
                    return self
            except pexpect.EOF:
                break
        self.child.close(force=True)
        raise AssertionError(f"no {prompt!r} on:\n{self.text}")

    def end(self):
        self.child.expect(pexpect.EOF, timeout=120)
        self.output += self.child.before
        self.stream.feed(self.child.before)
        self.child.close()
        return self.child.exitstatus
