"""One pydantic-ai capability for each thing that the agent can do."""
