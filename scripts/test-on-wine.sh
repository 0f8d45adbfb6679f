#!/usr/bin/env bash
# Runs the quick tests under Windows' Python, on Linux. Arguments go to pytest.
# With --replay, it records the real Terraform and replays it to tfmend on Windows instead (see replay_engine.py). That
# needs terraform on PATH, and a python3 that has tfmend installed.
# Needs wine, micromamba, and Python 3.11 or later with pip. Delete the cache folder to set everything up anew.
set -euo pipefail
cd "$(dirname "$0")/.."

cache="${WINE_TESTS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tfmend-wine}"
export WINEPREFIX="$cache/prefix" WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=' LC_ALL=C.UTF-8
python="$cache/python/python.exe"

# Windows' Python cannot start on the streams that Wine makes of some files and sockets, so it gets pipes.
windows_python() {
  : | wine "$python" "$@" 2>&1 | cat
}

if [[ ! -e $python ]]; then
  micromamba create --yes --quiet --platform win-64 --prefix "$cache/python" --override-channels \
    --channel conda-forge python=3.11
fi

if [[ ! -e $cache/ready ]]; then
  # pip reads environment markers as on Linux, so colorama and tzdata have to be named. Later releases of cryptography
  # and rpds-py need bcryptprimitives.dll, which Wine 8 lacks.
  python3 - <<'PYTHON' >"$cache/requirements.txt"
import pathlib, tomllib
project = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
print(*project["dependencies"], *extras["s3"], *extras["gcs"], *extras["azure"], sep="\n")
PYTHON
  python3 -m pip install --quiet --no-compile --upgrade --platform win_amd64 --python-version 3.11 --only-binary=:all: \
    --target "$cache/python/Lib/site-packages" --requirement "$cache/requirements.txt" \
    pip hatchling editables jsonschema pytest pytest-xdist trustme 'moto[s3]' flask flask-cors pexpect pyte \
    colorama tzdata 'cryptography<42.0.6' 'rpds-py<0.18.1'
  wine winecfg -v win10
  # Only Windows' own pip makes tfmend.exe.
  windows_python -m pip --isolated install --quiet --no-index --no-deps --no-build-isolation --editable .
  touch "$cache/ready"
fi

if [[ ${1:-} == --replay ]]; then
  rm -rf "$cache/calls"
  python3 scripts/replay_engine.py "$cache/calls" >"$cache/recording.log"
  windows_python scripts/replay_engine.py "$cache/calls"
  exit
fi

left_out=(
  # These need a pseudo-terminal, sh, a named pipe or symbolic links, which Wine only pretends to make.
  cli/test_pasted.py
  check/test_rules.py::test_a_named_engine_is_asked_for_its_version
  cli/test_ci_recursive.py::test_the_script_reaches_every_root_whatever_its_name
  cli/test_comment.py::test_the_engine_does_not_inherit_the_token
  history/backends/test_hcp.py::test_the_first_token_in_the_engines_order_is_used
  failures/test_local_secrets.py::test_files_that_cannot_be_read_are_passed_over
  read/test_config_syntax.py::test_a_linked_module_calls_its_real_neighbour
  system/test_roots.py::test_links_give_each_root_once_and_never_loop
  # These make files whose names Windows does not allow.
  cli/test_check.py::test_names_stay_text_and_expressions_are_never_quoted
  cli/test_check.py::test_a_name_that_is_not_unicode_still_gives_a_document
  # These need git or import-linter, which are not installed here.
  core/test_refresh.py::test_an_edit_to_its_block_makes_a_first_value_a_change
  core/test_refresh.py::test_a_rule_on_another_branch_may_have_been_applied
  core/test_refresh.py::test_a_checkout_that_begins_after_the_change_cannot_date_the_rule
  history/test_audit.py::test_git_dates_a_rule_that_a_dependency_does_not
  history/test_audit.py::test_a_rule_that_was_applied_before_it_was_committed_is_doubt
  history/test_audit.py::test_a_value_that_was_ignored_then_fired_nothing
  test_layout.py::test_imports_keep_the_contracts_in_pyproject
  # These expect Linux's slashes in paths, its longer command lines, HOME, or that setenv keeps a name's small letters.
  cli/test_golden.py
  cli/test_ci_recursive.py::test_every_output_has_every_root
  cli/test_ci_recursive.py::test_a_shared_log_and_a_folder_of_plans
  recover/test_steps.py::test_too_many_flags_are_never_split
  core/test_verdicts.py::test_a_pending_trigger_reaches_down_a_long_chain
  report/test_formats.py::test_markdown_stays_under_the_comment_limit_and_says_what_it_cut
  history/backends/test_azure.py::test_the_key_and_the_endpoint_can_come_from_the_management_api
  'failures/test_local_secrets.py::test_the_environment[TF_VAR_'
)

# With MSYSTEM set, as in Git Bash, tfmend quotes commands for sh. The tests expect that, and they read
# their files as UTF-8. A tfmend that they start does not inherit -X utf8, so it has Windows' own code page.
MSYSTEM=MINGW64 windows_python -X utf8 -m pytest --ignore tests/e2e --ignore tests/test_manual.py \
  "${left_out[@]/#/--deselect=tests/}" "$@"
