"""Finding replacements that were lost in applies for which there is no plan and no log.

All that such an apply leaves is the state before it and the state after it. If a resource named in replace_triggered_by
(a trigger) changed between the two, while the resource that lists it (its dependent) is still the same object, then the
replacement was lost.

backends/ fetches past versions of the state, walk/ compares them, and command.py is `tfmend audit`.
"""
