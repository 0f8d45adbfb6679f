"""Measure tfmend against the engines' `show -json`, and against itself at ten times the size.

    python -m benchmarks.run [--plugins MIRROR] [--tree FOLDER] [--against TFMEND] [--runs 3] [NAME...]

Needs the `test` extra, and Linux or macOS with terraform, tofu and jq on PATH. docs/figures.md has the results.
"""

import argparse
import compileall
import json
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
HEADLINE = ROOT / "fixtures" / "states" / "aws-throttled-deployment"
TFMEND = str(Path(sysconfig.get_path("scripts"), "tfmend"))
BINARY = ("--plan", "tfplan", "--state", "terraform.tfstate", "--log", "apply.log")
SHOWN = ("--plan", "plan.json", "--state", "state.json", "--log", "apply.log")
UNPLANNED = SHOWN[2:]


class Cost(NamedTuple):
    seconds: float
    mebibytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.mebibytes:,.0f} MiB"


def once(argv, folder, env=None, code=0):
    with (folder / "stdout").open("wb") as out:
        start = time.perf_counter()
        process = subprocess.Popen(argv, cwd=folder, env=env, stdout=out, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if os.waitstatus_to_exitcode(status) != code:
        sys.exit(f"{argv} failed")
    return Cost(seconds, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10))


def in_turn(options, *commands):
    """Medians, with the commands alternating so that a busy moment costs them alike."""
    costs = {command: [] for command in commands}
    for number in range(options.runs):
        for command in commands[:: -1 if number % 2 else 1]:  # or one would always follow the engine, on cold caches
            costs[command].append(command())
    return [Cost(*map(statistics.median, zip(*own, strict=True))) for own in costs.values()]


def analyze(folder, lost, evidence=BINARY, env=None, program=TFMEND):
    def command():
        cost = once([program, "analyze", *evidence, "--format", "json"], folder, env)
        wrong = subprocess.run([sys.executable, "-m", "benchmarks.incidents", "check", folder, str(lost)], cwd=ROOT)
        if wrong.returncode:
            sys.exit(f"wrong answer from {program} in {folder.name}")
        return cost

    return command


def make(kind, folder, *arguments):
    """In another process: a child's peak memory counts that of the parent it was forked from."""
    subprocess.run(
        [sys.executable, "-m", "benchmarks.incidents", kind, folder, *map(str, arguments)], cwd=ROOT, check=True
    )
    return folder


def compared(options, incidents, engine=None):
    """tfmend's cost on each incident, the engine's, and a line for each incident on the tfmend of --against."""
    programs = [TFMEND, options.against] if options.against else [TFMEND]
    commands = [analyze(*incident, program=program) for incident in incidents.values() for program in programs]
    costs = in_turn(options, *commands, *([engine] if engine else []))
    ours = costs[: len(commands) : len(programs)]
    theirs = zip(incidents, ours, costs[1::2], strict=False) if options.against else ()
    against = "".join(
        f"\n  {name}, the other tfmend: {other}; this one takes {cost.seconds / other.seconds:.2f} of its time "
        f"and {cost.mebibytes / other.mebibytes:.2f} of its memory"
        for name, cost, other in theirs
    )
    return ours, costs[-1] if engine else None, against


def aws(options, scratch):
    if not options.plugins and not options.against:
        return "skipped: pass --plugins or --against"
    folder, show = shutil.copytree(HEADLINE, scratch / "aws"), None
    if options.plugins:
        once(["terraform", "init", f"-plugin-dir={options.plugins.resolve()}"], folder)
        show = partial(once, ["terraform", "show", "-json", "tfplan"], folder)
    (ours,), engine, against = compared(options, {"aws": (folder, 1)}, show)
    if not engine:
        return f"tfmend {ours}{against}"
    return f"terraform show -json {engine}; tfmend {ours}; {engine.seconds / ours.seconds:.1f} times faster{against}"


def scale(options, scratch):
    recorded = make("record", scratch / "recorded")
    small, large = (make("repeat", scratch / str(times), recorded, times) for times in (10, 100))
    show = partial(once, ["tofu", "show", "-json", "tfplan"], small)
    (ours, larger), engine, against = compared(options, {"10,000": (small, 5000), "100,000": (large, 50_000)}, show)
    return (
        f"10,000: tofu show -json {engine}; tfmend {ours}; {engine.seconds / ours.seconds:.1f} times faster in "
        f"{ours.mebibytes / engine.mebibytes:.0%} of the memory\n"
        f"  100,000: tfmend {larger}; {larger.seconds / ours.seconds:.1f} times slower than 10,000{against}"
    )


def _doubling(kind, size, lost=None, evidence=SHOWN):
    """Unless `lost` says otherwise, as many instances are lost as the incident is large."""

    def benchmark(options, scratch):
        incidents = {f"{n:,}": (make(kind, scratch / f"{kind}{n}", n), lost or n, evidence) for n in (size, 2 * size)}
        (one, two), _, against = compared(options, incidents)
        return (
            f"{size:,}: {one}; {2 * size:,}: {two}; {two.seconds / one.seconds:.1f} times slower in "
            f"{two.mebibytes / one.mebibytes:.1f} times the memory{against}"
        )

    return benchmark


def tree(options, scratch):
    if not options.tree:
        return "skipped: pass --tree"
    folder = make("tree", scratch / "tree", options.tree.resolve())
    (cost,) = in_turn(options, analyze(folder, 1, SHOWN))
    return f"{json.loads((folder / 'lines').read_text()):,} lines: {cost}"


def history(options, scratch):
    few, many = (make("history", scratch / f"history{count}", count) for count in (50, 500))

    def audit(folder):
        cost = once([TFMEND, "audit", "--history", "states", "--format", "json"], folder, code=3)
        report = json.loads((folder / "stdout").read_bytes())
        if len(report["replace"]) != 1 or report["history"]["versions"] != len(list((folder / "states").iterdir())):
            sys.exit(f"wrong answer in {folder.name}")
        return cost

    jq = partial(once, ["jq", ".serial", *sorted((many / "states").iterdir())], many)
    small, large, theirs = in_turn(options, partial(audit, few), partial(audit, many), jq)
    return (
        f"50: {small}; 500: {large}, {large.mebibytes / small.mebibytes:.2f} times the memory; jq on the 500: "
        f"{theirs}; tfmend takes {large.seconds / theirs.seconds:.2f} of its time"
    )


def check(options, scratch):
    """Against analyze, on made-up modules in which the whole graph is walked, and on --tree."""
    trees = {"made up": make("modules", scratch / "modules", 75_000), "--tree": options.tree}
    results = []
    for number, (name, source) in enumerate(each for each in trees.items() if each[1]):
        folder = make("tree", scratch / f"checked{number}", source.resolve())
        command = partial(once, [TFMEND, "check", "--format", "json", "--fail-on", "never"], folder)
        theirs, ours = in_turn(options, analyze(folder, 1, SHOWN), command)
        found, lines = json.loads((folder / "stdout").read_bytes())["findings"], int((folder / "lines").read_text())
        results.append(
            f"{name}, {lines:,} lines, {len(found):,} findings: {ours}; analyze {theirs}; "
            f"{ours.seconds / theirs.seconds:.1f} times as long"
        )
    return "\n  ".join(results)


def first_run(options, scratch):
    """In a fresh, read-only environment, as in a CI image."""
    venv, found = scratch / "venv", []
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin" / "pip", "install", ROOT], check=True, capture_output=True)
    subprocess.run(["chmod", "-R", "a-w", venv], check=True)
    files = set(venv.rglob("*"))
    env = os.environ | {"TFMEND_ENGINE": "terraform", "XDG_CACHE_HOME": str(scratch / "cache")}
    for words in (
        ["plan", "-var=release=2"],
        ["apply", "-auto-approve", "-var=release=2"],
        ["resume", "--auto-approve"],
    ):
        costs = []
        for number in range(2):
            folder = shutil.copytree(ROOT / "examples" / "release", scratch / f"{words[0]}{number}")
            once(["terraform", "apply", "-auto-approve", "-var=release=1"], folder)
            once(["terraform", "plan", "-out=tfplan", "-var=release=2"], folder)
            (folder / "outage").touch()
            once(["terraform", "apply", "-json", "tfplan"], folder, code=1)
            if words[0] == "resume":  # With no log, it would stop for a yes.
                (folder / "stdout").rename(folder / "apply.log")
            (folder / "outage").unlink()
            costs.append(once([venv / "bin" / "tfmend", *words], folder, env).seconds)
        found.append(f"{words[0]} {costs[0]:.2f} s, then {costs[1]:.2f} s")
    if set(venv.rglob("*")) != files:  # root may write there all the same
        sys.exit("a run left a cache in the installation")
    subprocess.run(["chmod", "-R", "u+w", venv], check=True)
    return "; ".join(found)


def _tenfold(kind, *words, program=(TFMEND,), size=10_000):
    def benchmark(options, scratch):
        def command(folder):
            (folder / "tfmend_tripwires.tf").unlink(missing_ok=True)
            return once([*program, *words], folder, os.environ | {"PYTHONPATH": str(ROOT)})

        folders = (make(kind, scratch / f"{kind}{n}", n) for n in (size, 10 * size))
        small, large = in_turn(options, *(partial(command, each) for each in folders))
        return f"{size:,}: {small}; {10 * size:,}: {large}; {large.seconds / small.seconds:.1f} times slower"

    return benchmark


BENCHMARKS = {
    "aws": aws,
    "scale": scale,
    "fan-out": _doubling("fan", 5000),
    "chain": _doubling("chain", 2000),
    "secrets": _doubling("secrets", 5000, lost=1),
    "large-errors": _doubling("large_errors", 1250, lost=1),
    "runs": _doubling("runs", 200, lost=20, evidence=UNPLANNED),
    "history": history,
    "tree": tree,
    "check": check,
    "progress": _tenfold("waiting", "analyze", *SHOWN, "--format", "json"),
    "approval": _tenfold("waiting", "verify", "next.json", *SHOWN, "--strict"),
    "fix": _tenfold("exposed", "check", "--fix", size=5000),  # The tripwires for 100,000 blocks pass the size limit.
    "rewind": _tenfold("rotated", "rewind", ".", program=(sys.executable, "-m", "benchmarks.incidents")),
    "first-run": first_run,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--plugins", type=Path, help="a filesystem mirror with the AWS provider of the fixtures")
    parser.add_argument("--tree", type=Path, help="a folder of real modules")
    parser.add_argument("--against", type=os.path.abspath, metavar="TFMEND", help="another tfmend, to run in turn")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    os.environ.update(CHECKPOINT_DISABLE="1", AWS_EC2_METADATA_DISABLED="true", AWS_ENDPOINT_URL="http://127.0.0.1:9")
    compileall.compile_dir(ROOT / "src", quiet=1)  # as pip does for any install but an editable one
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names or BENCHMARKS:
            print(f"{name}: {BENCHMARKS[name](options, Path(scratch))}", flush=True)


if __name__ == "__main__":
    main()
