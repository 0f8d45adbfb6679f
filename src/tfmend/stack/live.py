"""Fetching a stack's events from AWS, for --live. The only call is DescribeStackEvents, which changes nothing."""

from collections.abc import Iterator
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tfmend.errors import TfmendError
from tfmend.failures.masking.masker import Masker
from tfmend.stack.api import read_pages
from tfmend.stack.events import STARTS, USER_INITIATED, StackEvents, region_in
from tfmend.stack.reading import with_safe_names
from tfmend.text import printable, shorten

_CONFIG = Config(connect_timeout=10, read_timeout=30, retries={"mode": "standard"})
_CHECK = "Check the name, AWS_PROFILE and AWS_DEFAULT_REGION. A deleted stack answers only to its id."


def fetch_history(stack: str) -> StackEvents:
    """The events of the latest operation. `stack` is the stack's name or its id."""
    source = f"the stack {printable(shorten(stack, 200))}"
    try:
        client = boto3.Session().client("cloudformation", region_name=region_in(stack) or None, config=_CONFIG)
        pages = list(_pages(client, stack))
    except (BotoCoreError, ClientError, ValueError) as error:
        reason = printable(shorten(Masker(frozenset())(str(error)), 500))
        raise TfmendError(source, f"it could not be read ({reason})", _CHECK) from None
    return with_safe_names(read_pages(pages, source, None), source)


def _pages(client: Any, stack: str) -> Iterator[object]:
    """The pages of events, back to the start of the latest operation. A stack may have years of older ones."""
    for page in client.get_paginator("describe_stack_events").paginate(StackName=stack):
        events = [event | {"Timestamp": event["Timestamp"].isoformat()} for event in page["StackEvents"]]
        yield {"StackEvents": events, "NextToken": page.get("NextToken")}
        if any(map(_starts_operation, events)):
            return


def _starts_operation(event: dict[str, Any]) -> bool:
    is_of_stack = event.get("PhysicalResourceId") == event["StackId"]
    return is_of_stack and event.get("ResourceStatus") in STARTS and event.get("ResourceStatusReason") == USER_INITIATED
