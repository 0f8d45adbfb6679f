#!/usr/bin/env bash
# Run it in the folder above the units. Exits 3 or 1 as `tfmend ci` does, and otherwise with the apply's code.
export TG_TF_PATH=tfmend-tofu TFMEND_TAINT=1 # or tfmend-terraform
trap : INT TERM # a cancel stops Terragrunt, and the check still runs

terragrunt run --all --non-interactive -- apply
applied=$?
tfmend ci --recursive --taint --out tfmend-report && exit "$applied"
