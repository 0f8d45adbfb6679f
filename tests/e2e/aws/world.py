"""What the runners of one seed share: an account on moto, the proxy, the provider, and a state in S3."""

import itertools
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from moto.core import DEFAULT_ACCOUNT_ID

from tests.e2e.aws.calls import Step
from tests.e2e.aws.provider import find_provider, serve
from tests.e2e.aws.proxy import Outage, Proxy, proxy_for
from tests.e2e.faults.workspace import Checkout, StepFailed
from tests.e2e.s3 import KEY, Bucket, s3_bucket

ROOT = Path(__file__).with_name("main.tf").read_text(encoding="utf-8")
_TYPES = frozenset(re.findall(r'^(?:resource|data) "(\w+)"', ROOT, re.MULTILINE))
_accounts = itertools.count(100_000_000_001)


@dataclass(frozen=True)
class Commit:
    release: int
    banner: str = "welcome"


class World:
    def __init__(
        self, folder: Path, engine: str, proxy: Proxy, backend: Proxy, bucket: Bucket, env: dict[str, str]
    ) -> None:
        """The provider's calls pass through `proxy`, and the S3 backend's through `backend`."""
        self.folder, self.engine, self.proxy, self._backend = folder, engine, proxy, backend
        self._bucket = replace(bucket, endpoint=backend.url)
        self._env = env | self._bucket.env | {"TFMEND_ENGINE": engine}
        self._runners = itertools.count(1)

    def clone(self, commit: Commit, plan: bytes | None = None) -> Checkout:
        """A fresh disk with the code, and with the plan as `tfplan` if there is one."""
        checkout = Checkout(self.folder / f"runner-{next(self._runners)}", self.engine, self._env)
        values = f'release = {commit.release}\nbanner = "{commit.banner}"\n'
        checkout.write({"main.tf": ROOT, "backend.tf": self._bucket.backend(), "terraform.tfvars": values})
        if plan:
            (checkout.folder / "tfplan").write_bytes(plan)
        checkout.run(self.engine, "init", "-no-color")
        return checkout

    def apply(self, commit: Commit, *flags: str) -> None:
        """A healthy apply by the bare engine."""
        self.clone(commit).run(self.engine, "apply", "-no-color", "-auto-approve", *flags)

    def set_outage(self, outage: Outage | None) -> None:
        self.proxy.outage = self._backend.outage = outage

    @property
    def keeps_history(self) -> bool:
        return self._bucket.client.get_bucket_versioning(Bucket=self._bucket.name).get("Status") == "Enabled"

    def state(self) -> bytes:
        """Empty if no state has been written yet."""
        client = self._bucket.client
        try:
            return client.get_object(Bucket=self._bucket.name, Key=KEY)["Body"].read()
        except client.exceptions.NoSuchKey:
            return b""


def planned_steps(checkout: Checkout) -> list[Step]:
    """What `tfplan` is to do. A replacement is two steps."""
    plan = json.loads(checkout.run(checkout.engine, "show", "-json", "tfplan").stdout)
    return [
        Step(action, resource["address"])
        for resource in plan["resource_changes"]
        for action in resource["change"]["actions"]
        if action != "no-op"
    ]


@contextmanager
def open_world(folder: Path, engine: str, keeps_history: bool) -> Iterator[World]:
    if not (program := find_provider(engine)):
        raise StepFailed(f"conda-forge's terraform-provider-aws is not installed beside {engine}")
    os.environ.setdefault("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")  # They take seconds to load, for each account.
    with (
        s3_bucket(keeps_history) as bucket,
        proxy_for(bucket.endpoint, str(next(_accounts))) as proxy,
        proxy_for(bucket.endpoint, DEFAULT_ACCOUNT_ID) as backend,
        serve(program, bucket.env | {"AWS_ENDPOINT_URL": proxy.url}, _TYPES) as env,
    ):
        try:
            yield World(folder, engine, proxy, backend, bucket, env)
        finally:
            (folder / "calls.txt").write_text("".join(f"{call}\n" for call in proxy.took_effect), encoding="utf-8")
