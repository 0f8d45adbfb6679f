- id: tfmend-check
  name: tfmend check
  description: Find replace_triggered_by triggers that cannot fire or can be lost.
  language: python
  entry: tfmend check --recursive
  files: \.(tf|tofu)(\.json)?$
  pass_filenames: false # a change to one file can expose a block in another
