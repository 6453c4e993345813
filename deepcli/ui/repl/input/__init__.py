"""What the user types: the draft, its suggestions, answers to questions, and the keys."""
