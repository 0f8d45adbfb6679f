"""The parts of record_fixtures.py."""
