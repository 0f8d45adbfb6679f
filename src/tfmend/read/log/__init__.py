"""Reading an engine's output, in whatever shape a CI system, a terminal or a paste has left it.

reader.py is the entry point. unwrap.py first strips what was added around the engine's lines. text_lines.py and
json_lines.py then recognise each line and report it to builder.py, which puts together the records of run.py.
"""
