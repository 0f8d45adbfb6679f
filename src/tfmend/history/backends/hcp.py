"""State versions in HCP Terraform and Terraform Enterprise, for a `cloud` block or the remote backend."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urljoin

from tfmend.errors import TfmendError
from tfmend.history.backends import remote, web
from tfmend.history.backends.source import Version, unreadable
from tfmend.read.config.parsing import constant
from tfmend.read.config.scanner import Assignment, outline, statements
from tfmend.system.engine import Engine
from tfmend.text import decode

_PERMISSION = 'the workspace permission "Read state versions"'


class HcpVersions:
    """The source for a `cloud` block or the remote backend. A version's locator is its download URL."""

    def __init__(self, settings: remote.Settings, workspace: str) -> None:
        is_cloud = settings.backend == "cloud"
        self._settings = settings
        host_variables = ["TF_CLOUD_HOSTNAME"] if is_cloud else []
        organization_variables = ["TF_CLOUD_ORGANIZATION"] if is_cloud else []
        self._host = settings.text("hostname", *host_variables) or "app.terraform.io"
        self._organization = settings.required("organization", *organization_variables)
        workspaces = settings.block("workspaces")
        self._workspace = workspaces.text("name") or workspaces.text("prefix") + workspace
        self.name = f"{self._host}/{self._organization}/{self._workspace}"
        variable = "TF_TOKEN_" + self._host.replace("-", "__").replace(".", "_")
        self._sign_in = f"Run `terraform login {self._host}`, or set {variable}."

    def versions(self) -> Iterator[Version]:
        with remote.explained(self.name, lambda _: None):
            # The host says where its API is, since other servers of this protocol use other paths.
            discovery = f"https://{self._host}/.well-known/terraform.json"
            api = urljoin(discovery, self._document(discovery)["tfe.v2"]).rstrip("/")
            if web.origin(api) != web.origin(discovery):
                raise remote.redirected(self.name)
            query = {"filter[organization][name]": self._organization, "filter[workspace][name]": self._workspace}
            number, is_empty, pages = 1, True, remote.Paging(self.name)
            while number:
                pages.check_not_repeated(number)
                paging = {"page[size]": 100, "page[number]": number}
                page = self._document(f"{api}/state-versions?{urlencode(query | paging)}", api)
                for entry in page["data"]:
                    if (attributes := entry["attributes"]).get("status") in ("finalized", None):
                        is_empty = False
                        url = attributes.get("hosted-state-download-url")
                        written = datetime.fromisoformat(attributes["created-at"]).timestamp()
                        yield Version(entry["id"], written, urljoin(discovery, url) if url else "")
                number = page["meta"]["pagination"]["next-page"]
        if is_empty:
            raise remote.missing(self.name, "state")

    def read(self, version: Version) -> bytes:
        # A token that may read only the outputs is given no download URL.
        if not version.locator:
            raise remote.denied(self.name, _PERMISSION)
        status, body = self._client.get(version.locator, version)
        if status in (401, 403, 404, 410):
            next_step = f"Run this again, in case its link expired, with a token that has {_PERMISSION}."
            raise unreadable(self.name, version, f"its download was refused (HTTP {status})", next_step)
        if status != 200:
            raise remote.refused(self.name, status)
        return body

    @cached_property
    def _client(self) -> web.Client:
        host = _normalised(self._host)
        token = self._settings.text("token") or _environment_token(host) or _stored_token(host, self._settings.folder)
        if not token:
            raise remote.no_credentials(self.name, self._sign_in)
        return web.Client(self.name, f"https://{self._host}", f"Bearer {token.strip()}")

    def _has_workspace(self, api: str) -> bool:
        return self._client.get(f"{api}/organizations/{self._organization}/workspaces/{self._workspace}")[0] == 200

    def _document(self, url: str, api: str = "") -> Any:
        """The JSON at `url`. With `api`, a refused listing is told apart from a workspace that does not exist."""
        status, body = self._client.get(url)
        match status:
            case 200:
                return json.loads(body)
            case 401:
                raise remote.bad_credentials(self.name, self._sign_in)
            case 403:
                raise remote.denied(self.name, _PERMISSION)
            # Some servers of this protocol, such as Terrakube, do not list versions.
            case 404 | 405 if api and self._has_workspace(api):
                problem = "the workspace is there, but this server gives no list of its state's versions"
                step = f"If it keeps one, use a token that has {_PERMISSION}. Otherwise {remote.BY_FOLDER}."
                raise TfmendError(self.name, problem, step)
            case 404:
                problem = "the workspace does not exist, or permission was denied"
                raise TfmendError(self.name, problem, f"Check the names, and that the token has {_PERMISSION}.")
        raise remote.refused(self.name, status)


def _normalised(host: str) -> str:
    """The host name in a form that can be compared: Punycode, lower case, and without the default port."""
    with suppress(UnicodeError):
        host = host.encode("idna").decode()
    return host.lower().removesuffix(":443")


def _environment_token(host: str) -> str:
    """The host's token from a TF_TOKEN_* variable, in whose name `_` stands for a dot and `__` for a hyphen."""
    for name, value in os.environ.items():
        if name.startswith("TF_TOKEN_") and _normalised(name[9:].replace("__", "-").replace("_", ".")) == host:
            return value
    return ""


def _stored_token(host: str, folder: Path) -> str:
    """The host's token from the CLI configuration, or else from the credentials helper that is named there."""
    files, folders = _cli_config_paths()
    tokens: dict[str, str] = {}
    helpers: dict[str, list[str]] = {}
    for path in files:
        # A file that cannot be read is skipped. The engines, too, only warn about it.
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            config = _cli_config(decode(path.read_bytes()))
            tokens |= {_normalised(name): block["token"] for name, block in config.get("credentials", {}).items()}
            helpers |= {name: block.get("args", []) for name, block in config.get("credentials_helper", {}).items()}
    if host in tokens:
        return tokens[host]
    for name, args in helpers.items():
        for program in (path for cli_folder in folders for path in _helper_programs(cli_folder / "plugins", name)):
            try:
                return str(json.loads(Engine(str(program), folder).capture(*args, "get", host)).get("token", ""))
            # The original error is not shown, since the helper's arguments may hold a secret.
            except (TfmendError, ValueError):
                raise TfmendError(
                    str(program), "it is the credentials helper, and it failed", "Run `init` to see why."
                ) from None
    return ""


def _helper_programs(plugins: Path, name: str) -> list[Path]:
    """The programs in `plugins` for that credentials helper, with the last in the order of names first."""
    pattern = re.compile(rf"terraform-credentials-{re.escape(name)}(_v.+)?(\.exe)?")
    return sorted((path for path in plugins.glob("terraform-*") if pattern.fullmatch(path.name)), reverse=True)


def _cli_config_paths() -> tuple[list[Path], list[Path]]:
    """The CLI configuration files, of which a later one wins, and the folders that may hold more files and plugins."""
    if os.name == "nt":
        home = Path(os.environ.get("APPDATA", ""))
        files, folders = [home / "terraform.rc", home / "tofu.rc"], [home / "terraform.d"]
    else:
        home = Path.home()
        xdg = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "opentofu")
        files, folders = [xdg / "tofurc", home / ".terraformrc", home / ".tofurc"], [xdg, home / ".terraform.d"]
    if named := os.environ.get("TF_CLI_CONFIG_FILE") or os.environ.get("TERRAFORM_CONFIG"):
        return [Path(named)], folders
    files += [path for folder in folders for path in sorted((*folder.glob("*.tfrc"), *folder.glob("*.tfrc.json")))]
    return files, folders


def _cli_config(text: str) -> Any:
    """The content of a CLI configuration file, in the shape of its JSON syntax. Of HCL, only credentials are read."""
    if text.lstrip().startswith("{"):
        return json.loads(text)
    config: dict[str, dict[str, Any]] = {"credentials": {}, "credentials_helper": {}}
    for block in outline(text):
        if block.labels[0] in config:
            arguments = (statement for statement in statements(block.text[1:-1]) if isinstance(statement, Assignment))
            values = {argument.name: constant(argument.source) for argument in arguments}
            config[block.labels[0]][block.labels[1]] = values
    return config
