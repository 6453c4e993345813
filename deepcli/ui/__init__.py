"""Front ends. Each only draws a session's events and answers its questions."""
