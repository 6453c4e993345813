"""The only code that reads from the terminal or writes to it."""
