#!/usr/bin/env bash
# The step of action.yml: checks the inputs, installs tfmend, and runs it. Written for bash 3.2, which macOS has.
set -euo pipefail

# No message quotes an input, since the runner obeys commands in a step's output.
refuse() {
  echo "::error title=tfmend::$2"
  echo "retry_is_safe=false" >>"$GITHUB_OUTPUT"
  exit "$1"
}

arguments=(ci)

switch() {
  case $2 in
    true) arguments+=("--$1") ;;
    false) ;;
    *) refuse 2 "Set the input $1 to true or false.${3-}" ;;
  esac
}

option() {
  if [ -n "$2" ]; then arguments+=("--$1=$2"); fi
}

case $TFMEND_INPUT_MODE in
  ci) ;;
  audit) option history backend ;;
  check) arguments=(check) ;;
  plan) arguments=(plan -input=false) ;;
  resume) arguments=(resume --auto-approve) ;;
  *) refuse 2 "The input mode takes ci, audit, check, plan or resume." ;;
esac
case $TFMEND_INPUT_EXTRA in
  "") extra= ;;
  s3 | gcs | azure) extra="[$TFMEND_INPUT_EXTRA]" ;;
  *) refuse 2 "The input extra takes s3, gcs or azure." ;;
esac
[ -z "$TFMEND_INPUT_PLAN_ARGS" ] || [ "$TFMEND_INPUT_MODE" = plan ] || refuse 2 "The input plan-args is only for mode plan."
[ -z "$TFMEND_INPUT_ALLOW" ] || [ "$TFMEND_INPUT_MODE" = resume ] || refuse 2 "The input allow is only for mode resume."
if [ "$TFMEND_INPUT_MODE" = check ]; then
  [ "$TFMEND_INPUT_TAINT" != true ] || refuse 2 "The input taint is not for mode check, which changes nothing."
  [ "$TFMEND_INPUT_COMMENT" != true ] || refuse 2 "The input comment is not for mode check, which annotates the lines."
  switch recursive "$TFMEND_INPUT_RECURSIVE"
  option plan "$TFMEND_INPUT_PLAN"
elif [ "$TFMEND_INPUT_MODE" = resume ] || [ "$TFMEND_INPUT_MODE" = plan ]; then
  mode=$TFMEND_INPUT_MODE
  [ -n "$TFMEND_INPUT_PLAN" ] || refuse 2 "The input plan is needed for mode $mode. It names the saved plan."
  [ "$TFMEND_INPUT_TAINT" != true ] || refuse 2 "The input taint is not for mode $mode. Add a step with mode ci."
  [ "$TFMEND_INPUT_COMMENT" != true ] || refuse 2 "The input comment is not for mode $mode. Add a step with mode ci."
  [ "$TFMEND_INPUT_RECURSIVE" != true ] || refuse 2 "The input recursive is not for mode $mode, which takes one plan."
  [ -z "$TFMEND_INPUT_FAIL_ON" ] || refuse 2 "The input fail-on is not for mode $mode. Add a step with mode ci."
  if [ "$mode" = plan ]; then
    arguments+=("-out=$TFMEND_INPUT_PLAN")
    while IFS= read -r word; do [ -z "$word" ] || arguments+=("$word"); done <<<"$TFMEND_INPUT_PLAN_ARGS"
  else
    option plan "$TFMEND_INPUT_PLAN"
    option retry "$TFMEND_INPUT_RETRY"
    while IFS= read -r address; do option allow "$address"; done <<<"$TFMEND_INPUT_ALLOW"
  fi
else
  switch taint "$TFMEND_INPUT_TAINT" " It has no default, since true lets tfmend change your state."
  switch rewind "$TFMEND_INPUT_REWIND"
  switch recursive "$TFMEND_INPUT_RECURSIVE"
  switch require-evidence "$TFMEND_INPUT_REQUIRE_EVIDENCE"
  switch comment "$TFMEND_INPUT_COMMENT"
  option plan "$TFMEND_INPUT_PLAN"
  while IFS= read -r log; do option log "$log"; done <<<"$TFMEND_INPUT_LOG"
  option since "$TFMEND_INPUT_SINCE"
  option state "$TFMEND_INPUT_STATE"
  option out "$TFMEND_INPUT_OUT"
  option comment-key "$TFMEND_INPUT_COMMENT_KEY"
fi
option engine "$TFMEND_INPUT_ENGINE"
option fail-on "$TFMEND_INPUT_FAIL_ON"

source=$(cd "$GITHUB_ACTION_PATH" && pwd)
case $TFMEND_INPUT_WORKING_DIRECTORY in
  /*) folder=$TFMEND_INPUT_WORKING_DIRECTORY ;;
  *) folder=./$TFMEND_INPUT_WORKING_DIRECTORY ;; # or cd would take "-" for the last folder
esac
cd "$folder" 2>/dev/null || refuse 2 "The input working-directory is not a folder."

# A job that uses one version twice installs it once.
home="$RUNNER_TEMP/tfmend-$(printf %s "$source$extra" | cksum | cut -d' ' -f1)"
if [ ! -e "$home/bin/tfmend" ]; then
  env -u TFMEND_GITHUB_TOKEN bash "$source/action/install.sh" "$source$extra" "$home" ||
    refuse 1 "tfmend could not be installed, so nothing was checked or tainted."
  echo "$home/bin" >>"$GITHUB_PATH"
fi

export PATH="$home/bin:$PATH"
exec tfmend "${arguments[@]}"
