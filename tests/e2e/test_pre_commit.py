"""The hook as pre-commit installs it, which needs pip's index."""

import shutil

from tests.check.support import FIRST, block, write
from tests.support import ROOT, environment, require, run, tfmend


def commit_all(folder):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for words in (("init",), ("add", "."), ("commit", "--message", "All")):
        assert run(require("git"), *identity, *words, cwd=folder).returncode == 0
    return folder


def test_the_hook_fails_on_an_error_in_any_folder(tmp_path):
    hooks = tmp_path / "hooks"
    shutil.copytree(ROOT / "src", hooks / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".pre-commit-hooks.yaml", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, hooks)
    checkout = commit_all(write(tmp_path / "checkout", {"live/main.tf": block("d", watches="var.release")}))
    env = environment(PRE_COMMIT_HOME=str(tmp_path / "home"), VIRTUALENV_NO_PERIODIC_UPDATE="1")

    result = run(require("pre-commit"), "try-repo", commit_all(hooks), "--all-files", cwd=checkout, env=env)

    assert result.returncode == 1
    assert "exit code: 3" in result.stdout and "error invalid-reference live/main.tf:3" in result.stdout


def test_with_fix_it_stops_the_commit_until_the_new_file_is_staged(tmp_path):
    write(tmp_path, block("t") + block("d", watches="terraform_data.t", lifecycle=FIRST))
    as_a_hook = {"cwd": tmp_path, "env": environment(PRE_COMMIT="1")}

    assert [tfmend("check", "--recursive", "--fix", **as_a_hook).returncode for _ in range(2)] == [3, 0]
