"""`deep acp`: the Agent Client Protocol, by which an editor drives the same Session that the terminal does."""
