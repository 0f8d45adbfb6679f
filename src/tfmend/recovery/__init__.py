"""Findings to ordered steps, and steps to scripts."""
