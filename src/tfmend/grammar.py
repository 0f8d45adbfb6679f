"""Loading python-hcl2, whose grammar takes over a second to build and a twentieth of that to read from a cache."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import hcl2.parser
import hcl2.version
import lark
from platformdirs import user_cache_path

MAX_WAIT_SECONDS = 15


@cache
def hcl_parser() -> Callable[[str], lark.Tree[lark.Token]]:
    """python-hcl2's parser, with its grammar cached in the user's cache folder.

    python-hcl2 would cache the grammar in site-packages, which is read-only in most CI images. It has no option for
    another place, so tfmend sets the constant that names the file. If the user's cache folder cannot be written, the
    constant is left alone.
    """
    with suppress(OSError, RuntimeError):  # RuntimeError is for a user who has no home folder.
        name = f"hcl2-{hcl2.version.__version__}-lark-{lark.__version__}-{sys.implementation.cache_tag}.bin"
        file = user_cache_path("tfmend", appauthor=False) / name
        if file.is_absolute():  # The cache is a pickle, so it must never come from the checkout.
            if not file.is_file():
                _write_cache(file)
            hcl2.parser.PARSER_FILE = file
    return hcl2.parses_to_tree


def _write_cache(file: Path) -> None:
    """Write the cache. When several processes start at once, as under Terragrunt, one writes and the others wait."""
    from filelock import FileLock  # noqa: PLC0415

    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(file.with_suffix(".lock"), timeout=MAX_WAIT_SECONDS):
        hcl2.parser.PARSER_FILE = file
        hcl2.parses_to_tree("")
