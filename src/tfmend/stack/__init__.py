"""A stuck CloudFormation stack: its events in, its diagnosis and the steps that its status allows out."""

from tfmend.stack.diagnosis import diagnose
from tfmend.stack.reading import read_history
from tfmend.stack.rendering import render_json, render_text
from tfmend.stack.steps import steps_for

__all__ = ["diagnose", "read_history", "render_json", "render_text", "steps_for"]
