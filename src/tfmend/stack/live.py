"""A stack's events, straight from AWS. The one call that this makes only reads."""

from collections.abc import Iterator
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tfmend.errors import TfmendError
from tfmend.failures.masking.masker import Masker
from tfmend.stack.api import read_pages
from tfmend.stack.events import STARTS, USER_INITIATED, StackEvents, region_in
from tfmend.stack.reading import checked
from tfmend.text import printable, shorten

_CONFIG = Config(connect_timeout=10, read_timeout=30, retries={"mode": "standard"})
_CHECK = "Check the name, AWS_PROFILE and AWS_DEFAULT_REGION. A deleted stack answers only to its id."


def fetch_history(stack: str) -> StackEvents:
    source = f"the stack {printable(shorten(stack, 200))}"
    try:
        client = boto3.Session().client("cloudformation", region_name=region_in(stack) or None, config=_CONFIG)
        pages = list(_pages(client, stack))
    except (BotoCoreError, ClientError, ValueError) as error:
        raise TfmendError(source, printable(shorten(Masker(frozenset())(str(error)), 500)), _CHECK) from None
    return checked(read_pages(pages, source, None), source)


def _pages(client: Any, stack: str) -> Iterator[object]:
    """The pages of events back to the latest operation's start, as a stack may have years of them."""
    for page in client.get_paginator("describe_stack_events").paginate(StackName=stack):
        events = [event | {"Timestamp": event["Timestamp"].isoformat()} for event in page["StackEvents"]]
        yield {"StackEvents": events, "NextToken": page.get("NextToken")}
        if any(map(_starts_operation, events)):
            return


def _starts_operation(event: dict[str, Any]) -> bool:
    own = event.get("PhysicalResourceId") == event["StackId"]
    return own and event.get("ResourceStatus") in STARTS and event.get("ResourceStatusReason") == USER_INITIATED
