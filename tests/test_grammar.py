"""python-hcl2 and networkx load only when they are needed, and the grammar is built once for each user."""

import os
import subprocess
import sys

import pytest

from tests.story import Story

PARSE = "from tfmend.read.config.references import parse_reference; print(parse_reference('a.t').resource)"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME names the cache folder on Linux")


def python(code, cache):
    env = os.environ | {"XDG_CACHE_HOME": str(cache)}
    result = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()


@on_linux
def test_the_grammar_is_cached_once_and_a_damaged_cache_is_mended(tmp_path):
    assert python(PARSE, tmp_path) == "a.t"
    (file,) = (tmp_path / "tfmend").glob("*.bin")
    written = file.stat().st_mtime_ns
    assert (python(PARSE, tmp_path), file.stat().st_mtime_ns) == ("a.t", written)

    file.write_bytes(file.read_bytes()[:1000])
    assert python(PARSE, tmp_path) == "a.t"
    assert file.stat().st_size > 1000


@on_linux
def test_a_cache_folder_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "tfmend").touch()
    assert python(PARSE, tmp_path) == "a.t"


def test_an_analysis_with_no_triggers_loads_neither_library(tmp_path):
    Story(tmp_path).resource("cloud_vm.t", ["update"], size="large").updated("cloud_vm.t", size="large").report()
    code = f"""
import os, sys
from tfmend.cli.main import app
os.chdir({str(tmp_path)!r})
sys.stderr = sys.stdout
app(["analyze", "--plan", "plan.json", "--state", "state.json", "--log", "apply.log"], standalone_mode=False)
print("Loaded:", [name for name in ("hcl2", "lark", "networkx.classes") if name in sys.modules])
"""
    assert python(code, tmp_path / "cache").endswith("Loaded: []")
