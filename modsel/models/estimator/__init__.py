"""Candidates that wrap a scikit-learn estimator."""
