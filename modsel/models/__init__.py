"""Candidates, their fits, and the one loop over folds."""
