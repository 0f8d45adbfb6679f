"""Keeping one pull-request comment up to date."""

import os
from collections.abc import Callable
from pathlib import Path

from tfmend.errors import TfmendError
from tfmend.report.comment import could_not_comment, marker, no_pull_request
from tfmend.sources.github_api import TOKEN_VARIABLE
from tfmend.sources.pull_request import pull_request_of_job
from tfmend.sources.repository import path_in_repository
from tfmend.workflows.workspace import Say


def commenter(folder: Path, key: str, say: Say) -> Callable[[str], None]:
    """What posts the one comment for this folder and key. Failing to post it is said, and changes no verdict."""
    token = os.environ.pop(TOKEN_VARIABLE, "").strip()  # so that no engine or provider inherits it

    def post(markdown: str) -> None:
        try:
            if pull_request := pull_request_of_job(token):
                pull_request.keep_comment(marker(path_in_repository(folder), key), markdown)
            else:
                say(no_pull_request())
        except TfmendError as error:
            say(could_not_comment(error))

    return post
