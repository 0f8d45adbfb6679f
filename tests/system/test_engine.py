import sys

from tfmend.system.engine import Engine


def test_a_commands_logs_hold_nothing_of_an_earlier_one(tmp_path):
    logs, echoed = (tmp_path / "out.log", tmp_path / "err.log"), []
    for word in ("first", "second"):
        Engine(sys.executable, tmp_path).run(["-c", f"print(end='{word}')"], logs, lambda _, data: echoed.append(data))

    assert (logs[0].read_text(), echoed) == ("second", [b"first", b"second"])
