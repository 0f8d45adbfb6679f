"""Losses between two states, in applies that left no plan or log."""
