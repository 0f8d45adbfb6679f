"""`tfmend stack`: diagnosing a stuck CloudFormation stack from its events. Nothing here concerns Terraform.

`read_history` turns any form of input into events, `diagnose` finds the first real failure of the latest operation,
`steps_for` gives the commands that the stack's status allows, and `render_text` or `render_json` prints them.

Most of the code is for reading. api.py reads the AWS CLI's JSON, and cli_forms.py its other formats. Text that was
pasted from the console or from a tool such as CDK goes through lines.py, columns.py and paste.py.
"""

from tfmend.stack.diagnosis import diagnose
from tfmend.stack.reading import read_history
from tfmend.stack.rendering import render_json, render_text
from tfmend.stack.steps import steps_for

__all__ = ["diagnose", "read_history", "render_json", "render_text", "steps_for"]
