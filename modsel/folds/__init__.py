"""Schemes, which are recipes that hold no data, and the Folds that they make."""
