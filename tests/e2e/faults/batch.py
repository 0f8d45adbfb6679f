"""The command line of a harness that runs many seeds."""

import argparse
import shutil
from pathlib import Path


def parse_options(program: str, description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=program, description=description)
    parser.add_argument("--seeds", type=int, default=20, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="copy each failing seed's folder here")
    return parser.parse_args()


def keep_seed(seed: int, scratch: Path, keep: Path) -> None:
    shutil.rmtree(keep / f"seed-{seed}", ignore_errors=True)
    shutil.copytree(scratch, keep / f"seed-{seed}")
