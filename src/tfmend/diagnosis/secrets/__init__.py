"""Which values are secrets, and where a text quotes one."""
