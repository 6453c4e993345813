"""What keeps a model from looping, and from claiming to be done without a check."""
