name: deploy
on:
  push:
    branches: [main]
concurrency: deploy
permissions:
  contents: read
  pull-requests: write # for the comment
jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      - run: terraform -chdir=infra init -input=false
      - uses: OWNER/tfmend@REF # the engine's plan, with whatever an earlier failure lost
        with:
          mode: plan
          working-directory: infra
          plan: tfplan
      - name: Encrypt the plan, which holds secrets, since whoever can read the repository can download an artifact
        env:
          PLAN_KEY: ${{ secrets.PLAN_KEY }} # make one with: openssl rand -hex 32
        run: |
          [ "${#PLAN_KEY}" -ge 32 ] || { echo "Set the secret PLAN_KEY to 32 or more random characters."; exit 1; }
          openssl enc -aes-256-cbc -pbkdf2 -pass env:PLAN_KEY -in infra/tfplan -out infra/tfplan.enc
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: infra/tfplan.enc
          retention-days: 3
  apply: # after a failure, choose "Re-run failed jobs", which keeps the plan
    needs: plan
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      - uses: actions/download-artifact@v4
        with:
          name: plan
          path: infra
      - name: Decrypt the plan
        env:
          PLAN_KEY: ${{ secrets.PLAN_KEY }}
        run: openssl enc -d -aes-256-cbc -pbkdf2 -pass env:PLAN_KEY -in infra/tfplan.enc -out infra/tfplan
      - run: terraform -chdir=infra init -input=false
      - id: apply
        uses: OWNER/tfmend@REF
        with:
          mode: resume
          working-directory: infra
          plan: tfplan
          retry: 2
      - uses: OWNER/tfmend@REF
        if: always() && steps.apply.outcome != 'skipped'
        with:
          working-directory: infra
          taint: false
          comment: true
