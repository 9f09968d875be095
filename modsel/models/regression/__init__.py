"""Linear and generalised linear models: the plain fit, and the engine that fits many folds at once."""
