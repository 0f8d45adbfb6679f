"""The pull request that a GitHub Actions job is about, and its comments."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

import msgspec

from tfmend.ci.github_api import TOKEN_VARIABLE, GitHubApi, RefusedError
from tfmend.errors import TfmendError
from tfmend.recover.workspace import Say
from tfmend.report.lines import Line, aside
from tfmend.system.files import path_in_repository

_PAGE_SIZE = 100
_MAX_PAGES = 50


class _User(msgspec.Struct):
    login: str
    type: str = ""


class _Comment(msgspec.Struct):
    id: int
    body: str | None = None
    user: _User | None = None


class _Numbered(msgspec.Struct):
    number: int
    pull_request: dict[str, object] | None = None
    """Set on an issue that is one."""


class _Event(msgspec.Struct):
    pull_request: _Numbered | None = None
    issue: _Numbered | None = None


@dataclass(frozen=True)
class PullRequest:
    api: GitHubApi
    repository: str
    """Its path in the API."""
    number: int

    def keep_comment(self, marker: str, text: str) -> None:
        """Edit the comment that starts with `marker`, or add it."""
        body = {"body": f"{marker}\n{text}"}
        marked = [each for each in self._comments() if (each.body or "").startswith(marker)]
        if own := self._own(marked):
            self.api.call("PATCH", f"{self.repository}/issues/comments/{own[0].id}", _Comment, body)
        else:
            self.api.call("POST", f"{self.repository}/issues/{self.number}/comments", _Comment, body)

    def _comments(self) -> Iterator[_Comment]:
        for page in range(1, _MAX_PAGES + 1):
            path = f"{self.repository}/issues/{self.number}/comments?per_page={_PAGE_SIZE}&page={page}"
            yield from (comments := self.api.call("GET", path, list[_Comment]))
            if len(comments) < _PAGE_SIZE:
                return

    def _own(self, comments: list[_Comment]) -> list[_Comment]:
        """The comments that this token wrote. Anyone can paste the marker, and could then rewrite the report."""
        try:
            login = self.api.call("GET", "/user", _User).login if comments else ""
        except RefusedError:  # a job's or an app's token is no user's
            return [each for each in comments if each.user and each.user.type == "Bot"]
        return [each for each in comments if each.user and each.user.login == login]


def pull_request_of_job(token: str) -> PullRequest | None:
    """The pull request that the event names, or else the one that brought the commit."""
    api = GitHubApi(_setting("GITHUB_API_URL"), token)
    repository = f"/repos/{quote(_setting('GITHUB_REPOSITORY'))}"
    name = _setting("GITHUB_EVENT_PATH")
    try:
        event = msgspec.json.decode(Path(name).read_bytes(), type=_Event)
    except (OSError, msgspec.DecodeError):
        raise TfmendError(name, "it cannot be read as the job's event", "Check GITHUB_EVENT_PATH.") from None
    if event.pull_request:
        found = [event.pull_request]
    elif event.issue:
        found = [] if event.issue.pull_request is None else [event.issue]
    else:
        found = api.call("GET", f"{repository}/commits/{quote(_setting('GITHUB_SHA'))}/pulls", list[_Numbered])
    return PullRequest(api, repository, found[0].number) if found else None


def _setting(name: str) -> str:
    if value := os.environ.get(name):
        return value
    raise TfmendError(name, "it is not set", "--comment works only on GitHub Actions.")


# MERGED: Keeping one pull-request comment up to date.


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


# MERGED: The mark on tfmend's pull-request comment, and what it says when it cannot post one.


def marker(*names: str) -> str:
    """The comment's hidden mark. It holds a digest, so that no name can end the HTML comment."""
    return f"<!-- tfmend {sha256(json.dumps(names).encode()).hexdigest()[:16]} -->"


def no_pull_request() -> Iterator[Line]:
    yield aside("No comment was posted, since this run belongs to no pull request.")


def could_not_comment(error: TfmendError) -> Iterator[Line]:
    yield aside(f"Could not post the comment. {error.in_full}", "yellow")
