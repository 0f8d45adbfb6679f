"""A bucket on moto's server, for an engine and tfmend to share."""

import logging
import os
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from uuid import uuid4

import boto3
from moto.server import ThreadedMotoServer

KEY = "app/terraform.tfstate"


@dataclass
class Bucket:
    endpoint: str
    name: str

    @property
    def env(self):
        """Made-up keys, and nothing that could lead a client to a real account."""
        return {
            "AWS_ACCESS_KEY_ID": "made-up",
            "AWS_SECRET_ACCESS_KEY": "made-up",
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def backend(self, extra=""):
        """A `terraform` block, with `extra` among the backend's arguments."""
        return f"""
terraform {{
  backend "s3" {{
    bucket                      = "{self.name}"
    key                         = "{KEY}"
    region                      = "us-east-1"
    endpoints                   = {{ s3 = "{self.endpoint}", sts = "{self.endpoint}" }}
    use_path_style              = true
    use_lockfile                = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
    {extra}
  }}
}}
"""

    @cached_property
    def client(self):
        return boto3.Session("made-up", "made-up", region_name="us-east-1").client("s3", endpoint_url=self.endpoint)

    def set_versioning(self, status):
        self.client.put_bucket_versioning(Bucket=self.name, VersioningConfiguration={"Status": status})


@contextmanager
def s3_bucket(versioned=True):
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # or it prints a line for each request
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        # Servers in one process share their buckets, so each has a name of its own.
        bucket = Bucket(f"http://127.0.0.1:{server.get_host_and_port()[1]}", f"states-{uuid4().hex}")
        bucket.client.create_bucket(Bucket=bucket.name)
        if versioned:
            bucket.set_versioning("Enabled")
        yield bucket
    finally:
        server.stop()
