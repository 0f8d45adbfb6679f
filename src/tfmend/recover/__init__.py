"""Finishing the approved plan. loop.py runs the steps for every command that acts."""
