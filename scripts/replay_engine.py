"""Takes tfmend through a failed apply and its recovery on Windows, with no Windows engine.

`python scripts/replay_engine.py FOLDER` on Linux runs examples/release with the real Terraform, and records each of its
calls in FOLDER. The same command under Windows' Python runs the same steps, with this file as `terraform`. It then
checks each call's arguments and TF_VAR_ names against the recording, and answers with the recorded output, state, plan
and exit code. `scripts/test-on-wine.sh --replay` does both.
"""

import importlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

IS_REPLAY = sys.platform == "win32"
EXAMPLE = Path(__file__).absolute().parent.parent / "examples" / "release"
PLAN = "terraform plan -out=tfplan"
# Each story has the commands that run during the outage, the last of which fails, and the command that recovers.
STORIES = {
    "resume": ([PLAN, "terraform apply tfplan"], "tfmend resume --auto-approve"),
    "apply": (["tfmend apply -auto-approve"], "tfmend apply -auto-approve"),
}


def engine() -> int:
    """Record or replay one call of `terraform`."""
    calls, root = Path(os.environ["REPLAY_CALLS"]), Path.cwd()
    with (root.parent / "count").open("ab") as counter:
        call = calls / str(counter.tell())
        counter.write(b".")
    words = [word.replace(str(root), "ROOT").replace(os.sep, "/") for word in sys.argv[1:]]
    # `os.environ` has the names in capitals on Windows. The engine sees them as they are spelt.
    words += [name for name in (importlib.import_module("nt") if IS_REPLAY else os).environ if "TF_VAR_" in name]
    files = {"plan": Path(sys.argv[-1].removeprefix("-out="))} if words[0] == "plan" else {}
    if words[0] in ("apply", "state"):
        files["state"] = Path("terraform.tfstate")
    if not IS_REPLAY:
        call.mkdir(parents=True)
        with (call / "stdout").open("wb") as stdout, (call / "stderr").open("wb") as stderr:
            code = subprocess.call([os.environ["REPLAY_ENGINE"], *sys.argv[1:]], stdout=stdout, stderr=stderr)
        (call / "call.json").write_text(json.dumps([words, code]))
        for name, path in files.items():
            shutil.copyfile(path, call / name)
    recorded_words, code = json.loads((call / "call.json").read_text())
    assert words == recorded_words, f"The call {words} is not the recorded one, {recorded_words}."
    for name, path in files.items():
        shutil.copyfile(call / name, path)
    sys.stdout.buffer.write((call / "stdout").read_bytes())
    sys.stderr.buffer.write((call / "stderr").read_bytes())
    return code


def install_engine(folder: Path) -> None:
    """Make a `terraform` that calls `engine`. pip's own tool for that makes an .exe on Windows."""
    from pip._vendor.distlib.scripts import ScriptMaker  # noqa: PLC0415 (`engine` should start quickly)

    ScriptMaker(None, str(folder)).make(f"terraform = {Path(__file__).stem}:engine")


def tell(failing: list[str], recovering: str, calls: Path, folder: Path) -> None:
    """Run one story in a root module whose path has a space and a letter that is not ASCII."""
    root = Path(shutil.copytree(EXAMPLE, folder / "the café"))
    install_engine(folder / "bin")
    path = os.pathsep.join((str(folder / "bin"), sysconfig.get_path("scripts"), os.environ["PATH"]))
    env = dict(os.environ) | {"PATH": path, "PYTHONPATH": str(EXAMPLE.parent.parent / "scripts"), "TF_VAR_release": "2"}
    env |= {"REPLAY_CALLS": str(calls), "REPLAY_ENGINE": shutil.which("terraform") or "", "CHECKPOINT_DISABLE": "1"}

    def run(command: str, expected_code: int = 0) -> bytes:
        program, *words = command.split()
        argv = [shutil.which(program, path=path), *words]
        ended = subprocess.run(argv, cwd=root, env=env, input=b"", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        os.write(1, f"$ {command}\n".encode() + ended.stdout)
        assert ended.returncode == expected_code, f"`{command}` exited with {ended.returncode}."
        return ended.stdout

    run("terraform apply -auto-approve -var release=1")
    (root / "outage").touch()
    for command in failing[:-1]:
        run(command)
    (root / "apply.log").write_bytes(run(failing[-1], expected_code=1))
    (root / "outage").unlink()
    assert b", as requested" in run(recovering), "The recovery did not ask for the lost replacement."
    assert (folder / "count").stat().st_size == len(list(calls.iterdir())), "Some recorded calls were not made."


if __name__ == "__main__":
    for name, story in STORIES.items():
        with TemporaryDirectory() as temporary:
            tell(*story, Path(sys.argv[1], name).absolute(), Path(temporary).resolve())
    print("Both stories ended in a recovery.")
