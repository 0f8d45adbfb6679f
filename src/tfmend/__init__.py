"""Find and recover the replacements that a failed Terraform or OpenTofu apply lost.

The main job is `load` in incident/load.py. docs/developing.md follows one incident through it, and lists the folders.
These files answer the usual first questions:

    core/verdicts.py                Is a replacement lost? core/__init__.py explains that word with an example.
    failures/kinds.py               What else can a failed apply leave behind?
    recover/loop.py                 How is the approved plan finished?
    recover/approval/allow_list.py  What may --auto-approve apply?

Smaller questions also have one home each:

    runs/progress.py                What did an apply do to an object?
    runs/identity.py                Are two objects the same one?
    runs/intervals.py               What lies between two known states?
    runs/approved.py                Which plan was approved, and does the record of its apply still count?
    history/walk/walk.py            What do the states between applies show of a dependent?
    read/address.py                 How is an address parsed and printed?
    read/config/dependencies.py     What does a block depend on?
    read/config/moves.py            Where will a `moved` block that is not applied yet put an object?
    recover/approval/work_left.py   Is the approved plan finished?
    read/tripwires.py               Has a tripwire tripped? check/fix.py writes the tripwires.
    read/note.py                    What does the note in the state say? recover/planning/note.py composes it.
"""
