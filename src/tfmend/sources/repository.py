"""Paths as a code host sees them."""

import os
from pathlib import Path


def path_in_repository(folder: Path) -> str:
    folder = folder.resolve()
    checkout = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
    root = checkout or Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    return folder.relative_to(root).as_posix() if folder.is_relative_to(root) else "."
