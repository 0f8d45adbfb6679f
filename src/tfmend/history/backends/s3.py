"""Object versions in Amazon S3, and in stores that speak its API."""

import os
import posixpath
from base64 import b64decode
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import boto3
import botocore.session
from botocore import exceptions
from botocore.config import Config
from requests.utils import should_bypass_proxies

from tfmend.errors import TfmendError, to_install
from tfmend.history.backends import remote
from tfmend.history.backends.source import Version, unreadable

if TYPE_CHECKING:
    from types_boto3_s3 import S3Client

_PAGE_SIZE = 1000
_SIGN_IN = "Sign in as for the engine: set AWS_PROFILE or AWS_ACCESS_KEY_ID, or run `aws login` or `aws sso login`."
_BAD_CREDENTIALS = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken")


class S3Versions:
    """The source for the s3 backend. A version's name is its S3 version id."""

    def __init__(self, settings: remote.Settings, workspace: str) -> None:
        self._settings = settings
        self._bucket, self._key = settings.required("bucket"), settings.required("key")
        if workspace != "default":
            prefix = settings.values.get("workspace_key_prefix")
            self._key = posixpath.normpath(posixpath.join("env:" if prefix is None else prefix, workspace, self._key))
        self.name = f"s3://{self._bucket}/{self._key}"

    def versions(self) -> Iterator[Version]:
        with remote.explained(self.name, partial(self._explain, None)):
            listed = self._listed()
            if (newest := next(listed, None)) is None:
                raise remote.missing(self.name, "state")
            # S3 gives the id `null` to what is written while versioning is off. That matters only for the newest
            # version: an older `null` is just the state from before versioning was turned on.
            if newest.name == "null":
                raise remote.versioning_off(self.name, "Turn on the bucket's versioning")
            yield newest
            yield from listed

    def read(self, version: Version) -> bytes:
        with remote.explained(self.name, partial(self._explain, version)):
            request: dict[str, Any] = {"Bucket": self._bucket, "Key": self._key, "VersionId": version.name}
            key = self._settings.text("sse_customer_key", "AWS_SSE_CUSTOMER_KEY")
            if key and self._settings.flag("encrypt"):
                request |= {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": b64decode(key)}
            try:
                response = self._client.get_object(**request)
            except exceptions.ClientError as error:
                # The version expired after it was listed.
                if _code(error) in ("NoSuchVersion", "NoSuchKey"):
                    return b""
                raise
            with closing(response["Body"]) as body:
                return remote.joined_download(
                    self.name, version, response.get("ContentLength", 0), body.iter_chunks(1 << 20)
                )

    def _listed(self) -> Iterator[Version]:
        """The versions of the state's key, newest first, fetched a page at a time."""
        pages = self._client.get_paginator("list_object_versions")
        for page in pages.paginate(Bucket=self._bucket, Prefix=self._key, PaginationConfig={"PageSize": _PAGE_SIZE}):
            # The SDK would take an empty answer for the last page of a listing.
            if "IsTruncated" not in page:
                raise remote.failed(self.name, "the answer is not a listing")
            entries = page.get("Versions", [])
            for entry in entries:
                if entry["Key"] == self._key:
                    yield Version(entry.get("VersionId") or "null", entry["LastModified"].timestamp())
            # The state's key sorts before every longer key that begins with it, such as its lock file's. Once another
            # key shows up, all the state's versions have been listed.
            if any(entry["Key"] != self._key for entry in entries):
                return

    @cached_property
    def _client(self) -> "S3Client":
        settings = self._settings
        session = _session(settings)
        options = _options(settings, "s3", "endpoint")
        is_by_path = settings.flag("use_path_style") or settings.flag("force_path_style")
        options["config"] = options["config"].merge(
            Config(s3={"addressing_style": "path" if is_by_path else "virtual"})
        )
        client = session.client("s3", **options, **_role_keys(session, settings))
        client.meta.events.register("before-call.s3", _stay_in_region)
        return client

    def _explain(self, version: Version | None, error: Exception) -> TfmendError | None:
        match error:
            case exceptions.ClientError():
                return self._refusal(version, error)
            case exceptions.NoCredentialsError() | exceptions.PartialCredentialsError():
                return remote.no_credentials(self.name, _SIGN_IN)
            case exceptions.ProfileNotFound():
                return TfmendError(self.name, "the AWS profile does not exist", "Check `profile` and AWS_PROFILE.")
            case exceptions.SSOError() | exceptions.TokenRetrievalError() | exceptions.CredentialRetrievalError():
                return remote.bad_credentials(self.name, _SIGN_IN)
            case exceptions.MissingDependencyException():
                return TfmendError(self.name, "these credentials need botocore's `crt` extra", to_install("s3"))
            # The errors of `aws login` exist only in recent SDKs, so they are matched by name.
            case exceptions.BotoCoreError() if type(error).__name__.startswith("Login"):
                return remote.bad_credentials(self.name, _SIGN_IN)
            case exceptions.SSLError():
                return remote.untrusted(self.name, "AWS_CA_BUNDLE")
            case exceptions.ConnectionError() | exceptions.HTTPClientError():
                return remote.unreachable(self.name)
        return None

    def _refusal(self, version: Version | None, error: exceptions.ClientError) -> TfmendError:
        code, status = _code(error), error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        if code in (*_BAD_CREDENTIALS, "InvalidClientTokenId", "ExpiredTokenException", "InvalidIdentityToken"):
            return remote.bad_credentials(self.name, _SIGN_IN)
        if code == "NoSuchBucket":
            return remote.missing(self.name, "bucket")
        if code == "InvalidObjectState":
            next_step = "Restore it with `aws s3api restore-object --version-id`, then run this again."
            return unreadable(self.name, version, "it is archived", next_step)
        if code == "InvalidRequest" and version:
            return remote.wrong_customer_key(self.name, version, "`sse_customer_key` or AWS_SSE_CUSTOMER_KEY")
        if status == 501:
            return remote.no_history(self.name)
        if status != 403:
            return remote.refused(self.name, status, code)
        if error.operation_name.startswith("AssumeRole"):
            return remote.denied(self.name, f"sts:{error.operation_name} on the backend's role")
        to_read = "s3:GetObjectVersion on the state, and kms:Decrypt or the customer key if one encrypts it"
        return remote.denied(self.name, to_read if version else "s3:ListBucketVersions on the bucket")


def _stay_in_region(context: dict[str, Any], **_: Any) -> None:
    """Stop the SDK from signing the request again for whatever region a redirect names. The engines do not either."""
    context.setdefault("s3_redirect", {})["redirected"] = True


def _code(error: exceptions.ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def _session(settings: remote.Settings) -> boto3.Session:
    """A session with the backend's own credentials, before any role is assumed."""
    core = botocore.session.Session(profile=settings.text("profile") or None)
    for variable in ("credentials_file", "config_file"):
        name = f"shared_{variable}"
        named = settings.values.get(f"{name}s") or [settings.text(name, f"AWS_{name.upper()}")]
        paths = [path for file in named if file and (path := settings.path(file)).is_file()]
        # The engines accept a list of such files, but the SDK takes only one.
        if paths[1:]:
            raise remote.unsupported("the s3 backend", f"more than one of `{name}s`")
        if paths:
            core.set_config_variable(variable, str(paths[0]))
    if endpoint := settings.text("ec2_metadata_service_endpoint", "AWS_METADATA_URL"):
        core.set_config_variable("ec2_metadata_service_endpoint", endpoint)
    if settings.flag("skip_metadata_api_check"):
        core.get_component("credential_provider").remove("iam-role")
    return boto3.Session(
        settings.text("access_key") or None,
        settings.text("secret_key") or None,
        settings.text("token") or None,
        settings.text("region", "AWS_REGION", "AWS_DEFAULT_REGION") or None,
        core,
    )


def _options(settings: remote.Settings, service: str, old_name: str) -> dict[str, Any]:
    """The arguments for a client of `service`. `old_name` is the setting that gave its endpoint before `endpoints`."""
    variables = f"AWS_ENDPOINT_URL_{service.upper()}", f"AWS_{service.upper()}_ENDPOINT"
    endpoint = settings.block("endpoints").text(service) or settings.text(old_name, *variables)
    bundle = settings.text("custom_ca_bundle")
    proxies = {scheme: url for scheme in ("http", "https") if (url := settings.text(f"{scheme}_proxy"))}
    endpoint = f"https://{endpoint}" if endpoint and "://" not in endpoint else endpoint
    region = settings.text("region", "AWS_REGION", "AWS_DEFAULT_REGION")
    address = endpoint or os.environ.get("AWS_ENDPOINT_URL") or f"https://{service}.{region}.amazonaws.com"
    is_direct = should_bypass_proxies(address, settings.text("no_proxy") or None)
    return {
        "endpoint_url": endpoint or None,
        "verify": False if settings.flag("insecure") else str(settings.path(bundle)) if bundle else None,
        "config": Config(
            connect_timeout=10,
            retries={"mode": "standard", "max_attempts": int(settings.text("max_retries") or 5)},
            proxies={} if is_direct else proxies or None,
            use_fips_endpoint=settings.flag("use_fips_endpoint") or None,
            use_dualstack_endpoint=settings.flag("use_dualstack_endpoint") or None,
        ),
    }


def _role_keys(session: boto3.Session, settings: remote.Settings) -> dict[str, Any]:
    """Temporary credentials for the role that the backend block names. Empty if it names none.

    A web identity is assumed first, and its credentials may then be used to assume another role.
    """
    options = _options(settings, "sts", "sts_endpoint")
    options["region_name"] = settings.text("sts_region") or None
    keys: dict[str, Any] = {}
    if (identity := settings.block("assume_role_with_web_identity")).values:
        token = identity.text("web_identity_token", "AWS_WEB_IDENTITY_TOKEN")
        token = token or identity.file("web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE").decode().strip()
        request = _role_request(identity, "")
        keys = _keys(session.client("sts", **options).assume_role_with_web_identity(WebIdentityToken=token, **request))
    # The role is in an `assume_role` block or, in the old form, among the backend's own arguments.
    for role, prefix in ((settings.block("assume_role"), ""), (settings, "assume_role_")):
        if role.text("role_arn"):
            return _keys(session.client("sts", **options, **keys).assume_role(**_role_request(role, prefix)))
    return keys


def _role_request(role: remote.Settings, prefix: str) -> dict[str, Any]:
    """The arguments of an STS call to assume the role. In the old form, some settings' names begin with `prefix`."""
    request = {
        "RoleArn": role.required("role_arn", "AWS_ROLE_ARN"),
        "RoleSessionName": role.text("session_name", "AWS_ROLE_SESSION_NAME") or "tfmend",
        "ExternalId": role.text("external_id"),
        "SourceIdentity": role.text("source_identity"),
        "Policy": role.text(f"{prefix}policy"),
        "PolicyArns": [{"arn": arn} for arn in role.values.get(f"{prefix}policy_arns") or ()],
        "Tags": [{"Key": key, "Value": value} for key, value in (role.values.get(f"{prefix}tags") or {}).items()],
        "TransitiveTagKeys": role.values.get(f"{prefix}transitive_tag_keys"),
    }
    return {name: value for name, value in request.items() if value}


def _keys(answer: Any) -> dict[str, Any]:
    credentials = answer["Credentials"]
    return {
        "aws_access_key_id": credentials["AccessKeyId"],
        "aws_secret_access_key": credentials["SecretAccessKey"],
        "aws_session_token": credentials["SessionToken"],
    }
