"""The stand-ins `tfmend-terraform` and `tfmend-tofu`, which can be run wherever the engine would be.

`plan` and `apply` go to tfmend's commands of those names. For any other command the real engine replaces this process,
before anything large is imported.
"""

import os
import sys

from tfmend.system.programs import become

_ONLY_PRINTS = {"-h", "-help", "--help", "-v", "-version", "--version"}


def terraform() -> int:
    return _stand_in("terraform", "tofu")


def tofu() -> int:
    return _stand_in("tofu", "terraform")


def _stand_in(name: str, other_engine: str) -> int:
    program, words = os.environ.get("TFMEND_ENGINE") or name, sys.argv[1:]
    # TFMEND_ENGINE may be set for other tfmend commands. It must not turn `tfmend-tofu` into Terraform or Terragrunt.
    if os.path.basename(program).removeprefix("tfmend-").startswith((other_engine, "terragrunt")):
        program = name
    # guard/terragrunt.py put links to the stand-ins on PATH for Terragrunt. A provisioner must find the real engine.
    if links := os.environ.pop("TFMEND_LINKS", ""):
        os.environ["PATH"] = os.pathsep.join(folder for folder in os.get_exec_path() if folder != links)
    chdir = words[0].removeprefix("-chdir=") if words and words[0].startswith("-chdir=") else ""
    command = words[1:] if chdir else words
    if command[:1] in (["plan"], ["apply"]) and _ONLY_PRINTS.isdisjoint(words) and "COMP_LINE" not in os.environ:
        from tfmend.cli.apply import StandIn
        from tfmend.cli.main import run

        run(command, StandIn(program, chdir or None))
        return 0
    try:
        return become(program, words)
    except OSError as error:
        step = "Put it on PATH, or give its path in TFMEND_ENGINE."
        print(f"tfmend: {program}: cannot start it ({error.strerror}). {step}", file=sys.stderr)
        return 1
