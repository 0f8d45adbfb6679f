"""Whether a new plan may be applied with nobody to ask. allow_list.py has the rules."""
