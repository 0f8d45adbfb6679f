name: deploy
on:
  push:
    branches: [main]
concurrency: deploy
permissions:
  contents: read
  pull-requests: write # for the comment
jobs:
  apply:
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
      - id: apply
        working-directory: infra
        # A cancel signals only the step's own process. With exec that is the engine, which then saves its state.
        run: exec terraform apply tfplan > >(tee -i apply.log) 2>&1
      - uses: OWNER/tfmend@REF
        if: always() && steps.apply.outcome != 'skipped'
        with:
          working-directory: infra
          plan: tfplan
          log: apply.log
          taint: true
          comment: true
