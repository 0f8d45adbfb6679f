"""Which plans, logs and states belong together, and what each apply did to each object.

The words that this folder and core/ use:

- A *run* is one run of the engine, Terraform or OpenTofu, as its log tells it. An `Apply` is a plan with its run.
- A *saved plan* is a plan file or its `show -json`. Only these list no-ops, so `plan.lists_no_ops` is the test for one.
  A *printed plan* is read from a log. An *inferred plan* is made up from the steps of a log that prints no plan.
- A *whole log* has no missing lines and is not cut short. A *whole plan* is neither targeted nor cut short.
- A *gap* is a span of the state's history that no apply in the evidence explains.
- The *store* is tfmend's own local folder. It holds saved runs, *records* of what tfmend did about an instance,
  and the *checkpoint*, which stands for the last state at which tfmend saw the work finished.
- The *note* is a root output in which tfmend writes down what a failed apply left unfinished.

core/ builds on these files, so read them first:

    evidence.py             Everything that is known about one incident.
    progress.py             What one apply did to one instance.
    timeline.py             What all the applies, in order, show of one instance.
    identity.py             Whether two objects are the same one.

These put the evidence together:

    matching.py             Whether a plan, a log and a state belong together.
    pairing.py              Which plan each run applied.
    files_in_the_folder.py  The same, for files that the user did not name.
    ordering.py             The order of the applies.
    note.py                 The note as evidence.
    moves.py                Where an object went when its address changed.

These tell whether anything else has happened since:

    intervals.py            The known states, and what their serials show.
    unlogged_applies.py     What ids and values show of applies that left no log.
    checkpoint.py           The checkpoint, and the findings that it carries.
    approved.py             Which plan was approved, and whether the state is still where its apply stopped.
"""
