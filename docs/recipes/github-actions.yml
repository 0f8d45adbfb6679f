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
      - uses: actions/upload-artifact@v4 # a plan holds secrets, and whoever can read the repository can download it
        with:
          name: plan
          path: infra/tfplan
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
