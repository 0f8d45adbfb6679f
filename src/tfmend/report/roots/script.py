"""The recoveries of many roots as one sh script. A root that stops does not stop the others."""

import shlex
from collections.abc import Callable, Iterator
from pathlib import PurePath

from tfmend.errors import MUST_ACT
from tfmend.report.roots.model import RootStatus, Survey
from tfmend.report.script import script
from tfmend.text import inert

_PREAMBLE = f"""\
#!/bin/sh
# Each root has a subshell. The exit code is {MUST_ACT} if any root's is, and otherwise 1 if any failed.
set +e
worst=0
ended() {{ if [ "$1" -eq {MUST_ACT} ] || [ "$worst" -eq {MUST_ACT} ]; then worst={MUST_ACT}; \
elif [ "$1" -ne 0 ]; then worst=1; fi; }}
"""


def survey_script(survey: Survey, locate: Callable[[PurePath], str]) -> str:
    """The script, which is empty when there is nothing to run. `locate` spells a root's folder."""
    parts = list(_recoveries(survey, locate))
    if not parts:
        return ""
    doubts = [f"{each.name}: {' '.join(each.unchecked)}" for each in survey.having(RootStatus.UNCHECKED)]
    parts += [f"{_say(f'Could not check: {each}')}\nended 1\n" for each in (*doubts, *survey.unchecked)]
    return "\n".join((_PREAMBLE, *parts, 'exit "$worst"\n'))


def _recoveries(survey: Survey, locate: Callable[[PurePath], str]) -> Iterator[str]:
    for root in survey.roots:
        if root.report and (body := script(root.report.recovery, locate(root.report.recovery.place.folder))):
            body = body.removeprefix("#!/bin/sh\n")
            # With `|| ...` after it, the subshell's `set -e` would be off.
            yield f"{_say(f'== {root.name} ==')}\n(\n{body})\nended $?\n"


def _say(text: str) -> str:
    quoted = shlex.quote(inert(text))
    return f"printf '%s\\n' {quoted} >&2"
