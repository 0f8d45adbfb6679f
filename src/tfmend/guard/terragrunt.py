"""`tfmend apply` and `tfmend plan` under Terragrunt.

tfmend runs the user's Terragrunt command, and arranges for Terragrunt to call tfmend's stand-in where it would call the
engine. The stand-in then guards each unit separately. tfmend's own flags reach it as environment variables.
"""

import os
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from tfmend.errors import TfmendError, UsageError
from tfmend.guard.recall import Request
from tfmend.incident.command_line import named_program
from tfmend.read.engines import TERRAFORM, TOFU
from tfmend.read.formats import FileKind, kind_of
from tfmend.recover.workspace import Say
from tfmend.report import messages
from tfmend.report.messages import GuardBlocker, Unguarded
from tfmend.system.engine import Engine, is_installed
from tfmend.system.programs import real_program
from tfmend.system.root.folder import Folder, head_of
from tfmend.system.root.terragrunt import binaries_named, has_engine_block, units_below
from tfmend.system.store import Store

_MANY_UNITS_FLAGS = ("--all", "-a", "--graph", "--filter", "--filter-affected")


class _Rendered(msgspec.Struct):
    terraform_binary: str = ""


def through_terragrunt(terragrunt: Engine, request: Request, say: Say) -> int:
    """Run Terragrunt with the stand-in as its engine, and return Terragrunt's exit code."""
    named_engine, words = _split_flag("--tf-path", request.words)
    named_engine = named_engine or os.environ.get("TG_TF_PATH") or os.environ.get("TERRAGRUNT_TFPATH")
    working_dir = _split_flag("--working-dir", words)[0] or os.environ.get("TG_WORKING_DIR", "")
    top = terragrunt.folder / working_dir
    is_many = names_many_units(words)
    if is_many and (request.include or request.to_accept):
        raise UsageError("--include and --forgive name an instance of one unit. Run them in that unit's folder.")
    with TemporaryDirectory(prefix="tfmend-") as temporary:
        links = Path(temporary)
        try:
            _require_no_engine_plugin(top, words)
            env = _link_stand_ins(links, named_engine or _custom_binary(replace(terragrunt, folder=top), is_many))
        except (TfmendError, OSError):
            _refuse_if_runs_are_saved(top, request)
            say(messages.unguarded(Unguarded(GuardBlocker.UNKNOWN_BINARY)))
            env, words = {}, list(request.words)
        env |= {
            "TFMEND_TAINT": "1" if request.taint else "",
            "TFMEND_REWIND": "1" if request.rewind else "",
            "TFMEND_INVOKE_LOST": "1" if request.invoke_lost else "",
            "TFMEND_RETRY": str(request.retries.most),
            "TFMEND_RETRY_ON": ",".join(request.retries.also_on),
            "TFMEND_RETRY_WAIT": str(request.retries.first_pause),
            "TFMEND_INCLUDE": "\n".join(map(str, request.include)),
            "TFMEND_FORGIVE": "\n".join(map(str, request.to_accept)),
        }
        words = [str(plan.absolute()) if _is_plan(plan := terragrunt.folder / word) else word for word in words]
        logs = links / "stdout", links / "stderr"  # through files, so that a closed pipe cannot end Terragrunt
        return replace(terragrunt, env=env).run([request.command, *words], logs).code


def names_many_units(words: Sequence[str]) -> bool:
    """Whether the arguments have one of Terragrunt's flags for a run over several units."""
    return any(word.partition("=")[0] in _MANY_UNITS_FLAGS for word in words)


def _require_no_engine_plugin(top: Path, words: Sequence[str]) -> None:
    """Raise if an `engine` block hands the run to a plugin. That chooses its own program, maybe on another machine."""
    is_off = "--no-engine" in words or os.environ.get("TG_NO_ENGINE", "").lower() in ("1", "true")
    if not is_off and has_engine_block(top):
        raise TfmendError(str(top), "it has an engine block", "Pass --no-engine.")


def _link_stand_ins(links: Path, named_engine: str | None) -> dict[str, str]:
    """Create links to the stand-ins in the folder `links`, and return the environment that makes Terragrunt use them.

    The links have the engines' own names, so Terragrunt chooses an engine and labels its log as it always does.
    """
    if named_engine:
        real = real_program(named_program(named_engine))
        (link := links / Path(real).name).symlink_to(_stand_in_path(Engine(real, Path()).name() or TERRAFORM))
        return {"TG_TF_PATH": str(link), "TFMEND_ENGINE": real, "TFMEND_LINKS": str(links)}
    for name in filter(is_installed, (TERRAFORM, TOFU)):
        (links / (f"{name}.exe" if sys.platform == "win32" else name)).symlink_to(_stand_in_path(name))
    return {"PATH": f"{links}{os.pathsep}{os.environ.get('PATH', '')}", "TFMEND_ENGINE": "", "TFMEND_LINKS": str(links)}


def _custom_binary(terragrunt: Engine, is_many: bool) -> str | None:
    """The `terraform_binary` that the units set. None if they set none, or only plain "terraform" or "tofu".

    Terragrunt looks those two names up on PATH, where it finds the links. Any other value would bypass them.
    """
    if binaries_named(terragrunt.folder) <= {f'"{TERRAFORM}"', f'"{TOFU}"'}:
        return None
    with suppress(msgspec.MsgspecError):
        lines = terragrunt.capture("render", "--json", *(["--all"] if is_many else [])).splitlines()
        binaries = {msgspec.json.decode(line, type=_Rendered).terraform_binary for line in lines if line}
        if binaries and binaries <= {"", TERRAFORM, TOFU}:
            return None
        if len(binaries) == 1:
            return binaries.pop()
    raise TfmendError(str(terragrunt.folder), "it holds units that name different engines", "Name one with --tf-path.")


def _stand_in_path(engine: str) -> str:
    folders = (str(Path(sys.argv[0]).resolve().parent), sysconfig.get_path("scripts"), *os.get_exec_path())
    if path := shutil.which(f"tfmend-{engine}", path=os.pathsep.join(folders)):
        return str(Path(path).absolute())
    raise FileNotFoundError(f"tfmend-{engine}")


def _refuse_if_runs_are_saved(top: Path, request: Request) -> None:
    """Raise if running Terragrunt unguarded could pass over unfinished work, or would ignore --include or --forgive."""
    has_saved_runs = any(Store(unit, Folder(unit).selected_workspace()).runs() for unit in units_below(top))
    if has_saved_runs or request.include or request.to_accept:
        raise TfmendError(*messages.cannot_guard(Unguarded(GuardBlocker.UNKNOWN_BINARY), request.command, 0))


def _split_flag(flag: str, words: Sequence[str]) -> tuple[str | None, list[str]]:
    """The value of a flag, written with one dash or two, and the other words."""
    value, others, remaining = None, [], iter(words)
    for word in remaining:
        name, equals, given = word.partition("=")
        if name in (flag, flag[1:]):
            value = given if equals else next(remaining, None)
        else:
            others.append(word)
    return value, others


def _is_plan(path: Path) -> bool:
    """Whether the file is a saved plan. Its path must then be made absolute, since the engine runs in the cache."""
    with suppress(OSError, ValueError):
        return path.is_file() and kind_of(head_of(path)) in (FileKind.BINARY_PLAN, FileKind.ENCRYPTED_PLAN)
    return False
