"""Makes an update fail and be saved, with a value that no refresh can read, and checks that it is made again."""
