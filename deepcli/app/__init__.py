"""What turns the library into a program: the session, its commands, configuration and model choice."""
