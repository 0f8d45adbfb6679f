"""Comparing each known state with the one before it, from the present backwards.

An interval is the span between two known states, with any known applies in it. A gap is an interval in which something
may have written the state that no plan or log accounts for. A checkpoint is the last state that tfmend judged, stored
as digests of its values.

There are two entry points. audit.py takes its states from the backend's history. between_runs.py takes them from the
files at hand: saved plans, the local backup and the checkpoint. Both hand one interval at a time to walk.py, which asks
firings.py which triggers fired, which in turn asks changes.py how one object changed.
"""
