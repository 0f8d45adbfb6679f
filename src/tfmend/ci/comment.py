"""`tfmend ci --comment`: keeping the report in one pull-request comment, which each run of the job updates."""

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


class _IssueOrPullRequest(msgspec.Struct):
    number: int
    pull_request: dict[str, object] | None = None
    """GitHub sets this on an issue that is a pull request."""


class _Event(msgspec.Struct):
    pull_request: _IssueOrPullRequest | None = None
    issue: _IssueOrPullRequest | None = None


def commenter(folder: Path, key: str, say: Say) -> Callable[[str], None]:
    """A function that posts a Markdown report as the one comment for this folder and --comment-key.

    If posting fails, the function prints a warning, and the job's exit code does not change.
    """
    token = os.environ.pop(TOKEN_VARIABLE, "").strip()  # so that no engine or provider inherits it

    def post(markdown: str) -> None:
        try:
            if pull_request := pull_request_of_job(token):
                pull_request.post_or_update_comment(marker(path_in_repository(folder), key), markdown)
            else:
                say(no_pull_request())
        except TfmendError as error:
            say(could_not_comment(error))

    return post


@dataclass(frozen=True)
class PullRequest:
    api: GitHubApi
    repository: str
    """The repository's path in the API: /repos/OWNER/NAME."""
    number: int

    def post_or_update_comment(self, marker: str, text: str) -> None:
        """Edit tfmend's comment that starts with `marker`, or post it if there is none."""
        body = {"body": f"{marker}\n{text}"}
        marked = [comment for comment in self._comments() if (comment.body or "").startswith(marker)]
        if ours := self._written_by_this_token(marked):
            self.api.call("PATCH", f"{self.repository}/issues/comments/{ours[0].id}", _Comment, body)
        else:
            self.api.call("POST", f"{self.repository}/issues/{self.number}/comments", _Comment, body)

    def _comments(self) -> Iterator[_Comment]:
        for page in range(1, _MAX_PAGES + 1):
            path = f"{self.repository}/issues/{self.number}/comments?per_page={_PAGE_SIZE}&page={page}"
            yield from (comments := self.api.call("GET", path, list[_Comment]))
            if len(comments) < _PAGE_SIZE:
                return

    def _written_by_this_token(self, comments: list[_Comment]) -> list[_Comment]:
        """The comments that this token's user wrote.

        Anyone can paste the marker into a comment. If tfmend put its report there, that person could edit the report.
        """
        try:
            login = self.api.call("GET", "/user", _User).login if comments else ""
        except RefusedError:  # the token of a job or an app has no user, and its comments appear as a bot's
            return [comment for comment in comments if comment.user and comment.user.type == "Bot"]
        return [comment for comment in comments if comment.user and comment.user.login == login]


def pull_request_of_job(token: str) -> PullRequest | None:
    """The pull request that the job's event names, or else the one that the job's commit belongs to."""
    api = GitHubApi(_required_variable("GITHUB_API_URL"), token)
    repository = f"/repos/{quote(_required_variable('GITHUB_REPOSITORY'))}"
    event_path = _required_variable("GITHUB_EVENT_PATH")
    try:
        event = msgspec.json.decode(Path(event_path).read_bytes(), type=_Event)
    except (OSError, msgspec.DecodeError):
        raise TfmendError(event_path, "it cannot be read as the job's event", "Check GITHUB_EVENT_PATH.") from None
    if event.pull_request:
        pull_requests = [event.pull_request]
    elif event.issue:
        pull_requests = [] if event.issue.pull_request is None else [event.issue]
    else:
        pull_requests = api.call(
            "GET", f"{repository}/commits/{quote(_required_variable('GITHUB_SHA'))}/pulls", list[_IssueOrPullRequest]
        )
    return PullRequest(api, repository, pull_requests[0].number) if pull_requests else None


def _required_variable(name: str) -> str:
    if value := os.environ.get(name):
        return value
    raise TfmendError(name, "it is not set", "--comment works only on GitHub Actions.")


def marker(*names: str) -> str:
    """The hidden first line by which tfmend finds its comment again.

    It holds a digest of the names, since a name with `-->` in it would end the HTML comment.
    """
    return f"<!-- tfmend {sha256(json.dumps(names).encode()).hexdigest()[:16]} -->"


def no_pull_request() -> Iterator[Line]:
    yield aside("No comment was posted, since this run belongs to no pull request.")


def could_not_comment(error: TfmendError) -> Iterator[Line]:
    yield aside(f"Could not post the comment. {error.in_full}", "yellow")
