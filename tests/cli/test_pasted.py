import pytest

from tests.e2e.screen import ENTER, Screen
from tests.support import environment

ERROR = "Error: Rate exceeded\r  with cloud_vm.a,"
PASTED = f"\x1b[200~{ERROR}\x1b[201~"


@pytest.mark.parametrize(
    "answers",
    [[("The apply's log", PASTED + ENTER)], [("The apply's log", "-" + ENTER), ("Paste it", ERROR + "\x1b" + ENTER)]],
    ids=["at once", "after a dash"],
)
def test_the_wizard_takes_a_pasted_error(tmp_path, answers):
    screen = Screen(tmp_path, {**environment(), "TMPDIR": str(tmp_path)}, "wizard")
    for prompt, keys in [("The saved plan", ENTER), *answers, ("The state (", ENTER), ("No state was found", ENTER)]:
        screen.answer(prompt, keys)
    screen.end()

    assert "cloud_vm.a was throttled" in screen.text
    (saved,) = tmp_path.glob("tfmend-paste-*")
    assert saved.stat().st_mode & 0o077 == 0
