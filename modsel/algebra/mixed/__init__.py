"""The likelihood of a model with random effects, for many fits at once."""
