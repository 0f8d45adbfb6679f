import os
import signal
import subprocess
import sys
import time

import pytest

from tfmend.system.generated import IMPORTS_FILE, QUERY_FILE, generated_file, remove_generated_files

# The child stands for the engine, which runs while the file is there.
HOLDER = """
import pathlib, subprocess, sys
from tfmend.system.generated import generated_file
with generated_file(pathlib.Path(sys.argv[1]), "import {}"):
    subprocess.run(["sh", "-c", "echo ready; exec sleep 60"])
"""


def test_the_file_is_private_and_goes_after_an_error(tmp_path):
    path = tmp_path / IMPORTS_FILE

    with pytest.raises(KeyboardInterrupt), generated_file(path, "import {}"):
        text, mode = path.read_text(), path.stat().st_mode & 0o777
        raise KeyboardInterrupt

    assert (text.endswith("\nimport {}"), mode, path.exists()) == (True, 0o600, False)


def test_no_text_makes_no_file(tmp_path):
    with generated_file(tmp_path / IMPORTS_FILE, ""):
        assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("kill", [os.killpg, os.kill], ids=["with the engine", "alone"])
def test_the_file_goes_when_tfmend_is_killed(tmp_path, kill):
    path = tmp_path / IMPORTS_FILE
    with subprocess.Popen([sys.executable, "-c", HOLDER, path], stdout=subprocess.PIPE, start_new_session=True) as job:
        assert (job.stdout.readline(), path.exists()) == (b"ready\n", True)

        kill(job.pid, signal.SIGKILL)

        deadline = time.monotonic() + 20
        while path.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        if kill is os.kill:
            os.killpg(job.pid, signal.SIGKILL)
    assert not path.exists()


def test_only_the_generated_files_of_an_earlier_run_are_removed(tmp_path):
    for name in (IMPORTS_FILE, QUERY_FILE, "imports.tf"):
        (tmp_path / name).touch()

    remove_generated_files(tmp_path)

    assert [path.name for path in tmp_path.iterdir()] == ["imports.tf"]
