"""How smooth each smooth should be, by restricted maximum likelihood, for many fits at once."""
