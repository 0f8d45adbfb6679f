#!/usr/bin/env bash
# Run it in the folder above the units. Exits 3 or 1 as `tfmend ci` does, and otherwise with the apply's code.
export TG_TF_PATH=tfmend-tofu TFMEND_TAINT=1 TFMEND_RETRY=2 # or tfmend-terraform
code=0
trap 'code=130' INT TERM # the check still runs after a cancel, on which Terragrunt can exit 0

terragrunt run --all --non-interactive -- apply || code=$?
tfmend ci --recursive --taint --out tfmend-report && exit "$code"
