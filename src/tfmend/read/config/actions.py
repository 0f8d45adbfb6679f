"""What the configuration says about `action` blocks and the resources that trigger them."""

import re

from msgspec import structs

from tfmend.lazy import pattern
from tfmend.read.actions import ActionCall, Invocation
from tfmend.read.address import Address, module_calls
from tfmend.read.config.modules import Config, Module
from tfmend.read.config.parsing import constant

_CALLER = pattern(r"(?<![\w.\"-])caller\s*[.\[]")


def with_key(config: Config | None, printed: Invocation) -> Invocation:
    """The invocation with its action's instance key filled in, if the configuration shows what that key is.

    A plan printed in a log leaves the key out. The resource's `action_trigger` may give it, as a constant or as
    `count.index` or `each.key`.
    """
    action, trigger = printed.action, printed.trigger
    if not printed.lacks_key or trigger is None:
        return printed
    if _is_single(config, action):
        return printed._replace(lacks_key=False)
    reference = re.compile(rf"\baction\.{re.escape(action.type)}\.{re.escape(action.name)}(?![\w-])(\[[^\]]*\])?")
    keys = {key for text in _texts(config, "resource", trigger) for key in reference.findall(text)}
    if keys in ({"[count.index]"}, {"[each.key]"}):
        return printed._replace(action=structs.replace(action, key=trigger.key), lacks_key=False)
    if len(keys) == 1 and type(key := constant(keys.pop()[1:-1])) in (int, str):
        return printed._replace(action=structs.replace(action, key=key), lacks_key=False)
    return printed


def is_removed(config: Config | None, action: Address) -> bool:
    """Whether the action's module was read in full and does not declare the action."""
    module = _module(config, action)
    return module is not None and not module.problem and ("action", action.type, action.name) not in module


def action_call_of(config: Config | None, action: Address, trigger: Address | None) -> ActionCall:
    """What to -invoke to run the action again. The resource is part of that only if the action refers to `caller`."""
    reads_caller = any(map(_CALLER.search, _texts(config, "action", action)))
    return ActionCall(action, trigger if reads_caller else None)


def triggers_actions(config: Config | None, resource: Address) -> bool:
    """Whether the resource's block mentions `action_trigger`."""
    return any("action_trigger" in text for text in _texts(config, "resource", resource))


def _is_single(config: Config | None, action: Address) -> bool:
    """Whether the action's block is sure to have neither count nor for_each."""
    module = _module(config, action)
    if module is None:
        return False
    labels = ("action", action.type, action.name)
    return module.is_fully_read(labels) and not any(module.argument(labels, name) for name in ("count", "for_each"))


def _texts(config: Config | None, kind: str, address: Address) -> list[str]:
    module = _module(config, address)
    return module.texts((kind, address.type, address.name)) if module else []


def _module(config: Config | None, address: Address) -> Module | None:
    return config.modules.get(module_calls(address.module)) if config else None
