"""Findings and steps as text, Markdown, JSON and CI formats."""
