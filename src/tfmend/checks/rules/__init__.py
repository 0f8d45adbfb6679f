"""One file a rule. docs/rules has a page for each."""
