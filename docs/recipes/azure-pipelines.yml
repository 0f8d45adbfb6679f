jobs:
  - job: apply
    pool: deploy # its agents have terraform and tfmend
    cancelTimeoutInMinutes: 10
    variables:
      TF_INPUT: "0"
      TFMEND_TAINT: "1"
    steps:
      - bash: terraform -chdir=infra init && exec tfmend-terraform -chdir=infra apply -auto-approve
      - bash: tfmend ci infra --taint --out tfmend-report
        condition: always()
      - task: PublishTestResults@2
        condition: always()
        inputs:
          testResultsFiles: tfmend-report/junit.xml
      - publish: tfmend-report
        artifact: tfmend-report-$(System.JobAttempt)
        condition: always()
