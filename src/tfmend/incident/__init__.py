"""Gathering the evidence about one root module, and having core/ judge it. Start with `load` in load.py.

load.py            the main job, and the Incident that it returns
gather.py          the steps of that job which read the plans, logs, state and configuration
runs.py            finding the plans and logs, and putting their applies in order
state_history.py   the state's earlier versions
command_line.py    the folder, engine and flags for the commands that tfmend runs or prints
"""
