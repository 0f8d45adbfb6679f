"""From flags and a folder to an incident."""
