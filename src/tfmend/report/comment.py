"""The mark on tfmend's pull-request comment, and what it says when it cannot post one."""

import json
from collections.abc import Iterator
from hashlib import sha256

from tfmend.errors import TfmendError
from tfmend.report.lines import Line, aside


def marker(*names: str) -> str:
    """The comment's hidden mark. It holds a digest, so that no name can end the HTML comment."""
    return f"<!-- tfmend {sha256(json.dumps(names).encode()).hexdigest()[:16]} -->"


def no_pull_request() -> Iterator[Line]:
    yield aside("No comment was posted, since this run belongs to no pull request.")


def could_not_comment(error: TfmendError) -> Iterator[Line]:
    yield aside(f"Could not post the comment. {error.in_full}", "yellow")
