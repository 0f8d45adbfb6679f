"""A loopback server for the part of GitHub's API that a pull-request comment needs."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "made-up-token-7f3a"
BOT = {"login": "github-actions[bot]", "type": "Bot"}


class GitHubMock:
    """Pull request 7 of acme/infra. Use as a context manager, and set the attributes at any time."""

    def __init__(self):
        self.comments = []
        self.requests = []
        self.user = BOT
        self.pulls = [{"number": 7}]
        self.moved_to = None  # where /repos/acme/old now is
        self.moved_status = 307
        self.answer_to_all = None
        self._server = HTTPServer(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {"GITHUB_API_URL": self.url, "GITHUB_REPOSITORY": "acme/infra", "no_proxy": "127.0.0.1"}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add(self, body, user):
        self.comments.append({"id": len(self.comments) + 1, "body": body, "user": user})
        return self.comments[-1]

    def answer(self, method, target, body):
        url = urlsplit(target)
        match method, url.path.split("/")[1:]:
            case "GET", ["user"]:
                return (403, {}) if self.user == BOT else (200, self.user)
            case "GET", ["repos", "acme", "infra", "commits", _, "pulls"]:
                return 200, self.pulls
            case "GET", ["repos", "acme", "infra", "issues", "7", "comments"]:
                size, page = (int(parse_qs(url.query)[name][0]) for name in ("per_page", "page"))
                return 200, self.comments[size * (page - 1) : size * page]
            case "POST", ["repos", "acme", "infra", "issues", "7", "comments"]:
                return 201, self.add(json.loads(body)["body"], self.user)
            case "PATCH", ["repos", "acme", "infra", "issues", "comments", number]:
                self.comments[int(number) - 1].update(json.loads(body))
                return 200, self.comments[int(number) - 1]
        return 404, {}


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        mock, body = self.server.mock, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        mock.requests.append((self.command, self.path))
        has_moved = self.path.startswith("/repos/acme/old/")
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            status, answer = 401, {}
        else:
            status, answer = (
                (mock.moved_status, {})
                if has_moved
                else mock.answer_to_all or mock.answer(self.command, self.path, body)
            )
        reply = json.dumps(answer).encode()
        self.send_response(status)
        if has_moved:
            self.send_header("Location", self.path.replace("/repos/acme/old", mock.moved_to))
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PATCH = _serve

    def log_message(self, *_):
        pass
