"""Measure what the stand-in adds to the engine's own time.

    python -m benchmarks.stand_in [--runs 30]

Needs Linux or macOS, with terraform and tofu on PATH. Exits 1 if a command that is only passed on gains 0.1 s.
"""

import argparse
import compileall
import os
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.run import ROOT, TFMEND, once

LIMIT_SECONDS = 0.1
PASSED_ON = (["version"], ["output", "-json"])
GUARDED = (["plan"], ["apply", "-auto-approve"])


def medians(engine, words, folder, runs):
    """In turn, so that a busy moment slows both."""
    programs, env = (engine, f"{TFMEND}-{engine}"), os.environ | {"CHECKPOINT_DISABLE": "1"}
    rounds = [[once([program, *words], folder, env).seconds for program in programs] for _ in range(runs)]
    return map(statistics.median, zip(*rounds, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    runs, worst = parser.parse_args().runs, 0.0
    compileall.compile_dir(ROOT / "src", quiet=1)
    for engine in ("terraform", "tofu"):
        with tempfile.TemporaryDirectory() as name:
            Path(name, "main.tf").write_text('resource "terraform_data" "a" {}\n')
            for words in (*GUARDED, *PASSED_ON):
                alone, through = medians(engine, words, Path(name), runs)
                worst = max(worst, through - alone) if words in PASSED_ON else worst
                print(f"{engine} {' '.join(words)}: {alone:.3f} s alone, {through - alone:+.3f} s through the stand-in")
    sys.exit(worst >= LIMIT_SECONDS)


if __name__ == "__main__":
    main()
