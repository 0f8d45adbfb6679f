"""`tfmend check`: a linter for replace_triggered_by, which finds triggers that cannot fire or can be lost.

A dependent is a resource block that has replace_triggered_by, an item is one entry of that list, and a trigger is the
resource that an item names. No expression is evaluated, and no state is needed.

command.py reads each root module into a `Subject`, run.py applies the rules in rules/ to it, and report.py and sarif.py
print the findings. fix.py and tripwires.py write the generated file of `--fix`.
"""
