#!/usr/bin/env bash
# Run it in the folder above the units. Exits 3 or 1 as `tfmend ci` does, and otherwise with the apply's code.
set -uo pipefail
umask 077
evidence="$PWD/.evidence" # holds secrets: ignore it in git, and keep it only as a restricted artifact

terragrunt run --all --non-interactive --out-dir "$evidence" -- plan || exit
terragrunt run --all --non-interactive --out-dir "$evidence" -- apply 2>&1 | tee -i "$evidence/apply.log"
status=$?

checked=0
while IFS= read -r plan; do
  unit=$(dirname "${plan#"$evidence"/}")
  # A unit whose dependency failed never ran, so it has nothing to lose.
  grep -qF -- "$unit]" "$evidence/apply.log" || continue
  tfmend ci "$unit" --plan "$plan" --log "$evidence/apply.log" --unit "$unit" --out "tfmend-report/$unit" </dev/null ||
    checked=$?
done < <(find "$evidence" -name '*.tfplan')

if [ "$checked" -ne 0 ]; then exit "$checked"; fi
rm -r "$evidence"
exit "$status"
