"""Finds traces of the recording machine. Recordings are refused, never edited, so they stay real."""

import getpass
import io
import re
import socket
import zipfile
from collections.abc import Iterable
from pathlib import Path

PUBLIC_HOSTS = r"127\.0\.0\.1|([\w.-]+\.)?(amazonaws\.com|example\.com|terraform\.io|opentofu\.org)"


def leaks(name: str, data: bytes, places: Iterable[Path]) -> list[str]:
    patterns = [
        *(re.escape(str(place)) for place in (*places, Path.home())),
        # Not after an account id: an AWS account's own ARN ends in a common user name.
        *(rf"(?<!\d{{12}}:)\b{re.escape(word)}\b" for word in (getpass.getuser(), socket.gethostname())),
        rf"https?://(?!{PUBLIC_HOSTS})[\w.-]+",
    ]
    members = {name: data}
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {f"{name}:{member}": archive.read(member) for member in archive.namelist()}
    return [
        f"  {member}: {match.group()}"
        for member, content in members.items()
        for match in re.finditer("|".join(patterns), f"{member}\n{content.decode(errors='replace')}")
    ]
