"""Reading a plan in each of its forms: the saved file, `show -json`, and the text that a log prints."""
