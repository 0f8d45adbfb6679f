name: deploy

on:
  push:
    branches: [main]

permissions:
  contents: read

concurrency: deploy

defaults:
  run:
    shell: bash # with pipefail, so tee does not hide the engine's exit code
    working-directory: infra

env:
  ENGINE: terraform # or tofu, with opentofu/setup-opentofu and tofu_wrapper: false
  TF_INPUT: "0"

jobs:
  apply:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4

      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false

      - id: install
        name: Install tfmend
        env:
          TFMEND_SOURCE: ${{ vars.TFMEND_SOURCE }} # git+https://.../tfmend@TAG, or a wheel
        run: pipx install "$TFMEND_SOURCE"

      - name: Plan
        run: |
          "$ENGINE" init
          "$ENGINE" plan -out=tfplan

      - id: apply
        name: Apply
        run: |
          # tee -i outlives a cancelled job's interrupt, so the engine's last lines are kept.
          "$ENGINE" apply tfplan 2>&1 | tee -i apply.log

      - id: tfmend
        name: Check for lost replacements
        # Also after a success, since a targeted apply can strand a dependent.
        if: always() && steps.apply.outcome != 'skipped'
        # Add --taint if "Re-run jobs" must be safe without a person.
        run: tfmend ci --plan tfplan --log apply.log --out tfmend-report

      - name: Keep the report
        if: always() && steps.tfmend.outcome != 'skipped'
        uses: actions/upload-artifact@v4
        with:
          name: tfmend-report-${{ github.run_attempt }}
          path: infra/tfmend-report

      # The plan and the log hold secrets, and anyone who can read the repository can download an artifact.
      - name: Encrypt the evidence
        if: always() && steps.tfmend.outcome == 'failure'
        env:
          EVIDENCE_KEY: ${{ secrets.EVIDENCE_KEY }}
        run: |
          : "${EVIDENCE_KEY:?set the EVIDENCE_KEY secret}"
          files=(tfplan apply.log)
          if [ -f errored.tfstate ]; then files+=(errored.tfstate); fi
          tar -cz "${files[@]}" | openssl enc -aes-256-cbc -pbkdf2 -pass env:EVIDENCE_KEY -out evidence.tgz.enc

      - name: Keep the evidence
        if: always() && steps.tfmend.outcome == 'failure'
        uses: actions/upload-artifact@v4
        with:
          name: evidence-${{ github.run_attempt }}
          path: infra/evidence.tgz.enc
          retention-days: 3
