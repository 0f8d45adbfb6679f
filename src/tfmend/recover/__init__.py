"""Finishing the approved plan. Start with loop.py, which every command that acts goes through.

    planning/   decides which operations a recovery needs, and changes nothing
    approval/   decides what may be applied with nobody to ask
    steps/      carries out the operations

The other files are the commands that use the loop, and what those share. Some words recur:

- The approved plan is the plan that a person said yes to, and whose apply failed.
- A replacement, an update or an action is lost if it was not made, and a plain new plan will not bring it back.
- `live` is an Incident (incident/load.py) that was read with the state that the engine would use now.
- The note is the output `tfmend_unfinished`, in which tfmend lists the unfinished work in the state (read/note.py).
- The store is the folder .tfmend/. It holds the saved runs, which are the plans and logs of tfmend's own applies, and
  the records of what was replaced, tainted, invoked or accepted.
"""
