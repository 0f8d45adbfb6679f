"""Everything that tfmend prints about what it found. No verdict is decided here.

- report.py has `Report`, from which every format is made.
- The formats are text.py, markdown.py, json_report.py, junit.py, github.py and script.py.
- The sentences that the formats share are in reasons.py and updates.py (verdicts), leftovers.py, steps.py, progress.py,
  remarks.py (the evidence), audit.py and phrases.py.
- What tfmend says while it plans and applies is in messages.py, after_apply.py, verification.py and as_the_engine.py.
- Text for a terminal is made as `Line` values (lines.py), which terminal.py prints.
"""
