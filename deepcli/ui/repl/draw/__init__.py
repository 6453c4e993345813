"""What each thing looks like. Nothing here touches the terminal: events go in, and lines come out."""
