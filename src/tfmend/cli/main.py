"""The `tfmend` program: the list of its commands, and how errors become messages and exit codes."""

import gc
import io
import sys
from copy import copy
from typing import Annotated

import typer

from tfmend.cli.apply import StandIn, WithEngineArguments, apply, plan
from tfmend.cli.check import check
from tfmend.cli.recovering import WithPlanArguments, applied, commands, if_owed, resume, rewind, verify
from tfmend.cli.reporting import accept, analyze, audit, ci
from tfmend.cli.stack import stack
from tfmend.cli.wizard.command import on_terminal, wizard
from tfmend.errors import TfmendError, UsageError
from tfmend.text import inert

_FIRST = "Start here"
_OTHER_WAYS = "Other ways to recover"
_GUARDS = "Guard every apply"
_ENGINE_ARGS = "[OPTIONS] [ENGINE_ARGS]"

# typer's pretty tracebacks print local variables, which could show secrets from the state.
app = typer.Typer(name="tfmend", pretty_exceptions_enable=False, rich_markup_mode="markdown")
app.command(rich_help_panel=_FIRST)(analyze)
app.command(rich_help_panel=_FIRST, cls=WithPlanArguments)(resume)
app.command(rich_help_panel=_FIRST)(check)
app.command(rich_help_panel=_OTHER_WAYS)(wizard)
app.command(rich_help_panel=_OTHER_WAYS, cls=WithPlanArguments)(commands)
app.command(rich_help_panel=_OTHER_WAYS)(audit)
app.command(rich_help_panel=_OTHER_WAYS)(accept)
app.command(rich_help_panel=_OTHER_WAYS)(stack)
app.command(rich_help_panel=_GUARDS, cls=WithEngineArguments, options_metavar=_ENGINE_ARGS)(plan)
app.command(rich_help_panel=_GUARDS, cls=WithEngineArguments, options_metavar=_ENGINE_ARGS)(apply)
app.command(rich_help_panel=_GUARDS)(ci)
app.command(rich_help_panel=_OTHER_WAYS, cls=WithPlanArguments)(rewind)
app.command(rich_help_panel=_OTHER_WAYS)(verify)
# Only scripts call these two, so --help leaves them out. docs/reference.md has them.
app.command(hidden=True, cls=WithPlanArguments)(if_owed)
app.command(hidden=True)(applied)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """An apply stopped halfway. See what is done and what no plan will bring back, and finish the rest.

    For Terraform and OpenTofu. Run it in the root module's folder. With no command, on a terminal, it starts the
    wizard. Nothing changes without a yes, or a flag that says so.

    `tfmend-terraform` and `tfmend-tofu` take the engine's place, with `plan` and `apply` guarded.

    Example: tfmend analyze --plan tfplan --log apply.log
    """
    if version:
        from importlib.metadata import version as installed_version

        print(f"tfmend {installed_version('tfmend')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        if not on_terminal():
            context.fail("Name a command, such as `tfmend analyze` or `tfmend commands`. The wizard needs a terminal.")
        wizard()


def main() -> None:
    words = sys.argv[1:]
    # Accept the engine's order, `tfmend -chdir=DIR apply`, by moving -chdir after the command.
    if len(words) > 1 and words[0].startswith("-chdir=") and words[1] in ("plan", "apply"):
        words[:2] = words[1], words[0]
    run(words)


def run(words: list[str], stand_in: StandIn | None = None) -> None:
    """Run the command that `words` name. The stand-ins enter here too."""
    # A large plan or state becomes many objects that live until exit. Scanning them for garbage takes quadratic time.
    gc.disable()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        _narrowed_to(words[:1])(words, obj=stand_in)
    except UsageError as error:
        print(inert(f"tfmend: {error}"), file=sys.stderr)
        sys.exit(2)
    except TfmendError as error:
        print(inert(f"tfmend: {error.in_full}"), file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        sys.exit(inert(f"tfmend: {TfmendError.of(error, 'a file').in_full}"))
    finally:
        gc.freeze()  # so that the interpreter does not scan them at exit either


def _narrowed_to(names: list[str]) -> typer.Typer:
    """The app with only the named command. Building the flags of all commands would take a tenth of a small run."""
    narrowed = copy(app)
    named = [command for command in app.registered_commands if command.callback and command.callback.__name__ in names]
    narrowed.registered_commands = named or app.registered_commands
    return narrowed
