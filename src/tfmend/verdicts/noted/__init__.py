"""The verdicts that the note in the state adds to those of the runs, or corrects.

The note lists all that was open when it was written. So a loss of one of its plans that it does not list has been
made good or accepted, and what it lists is open until a later run, a receipt or a new id shows otherwise.
"""
