"""Searches over the subsets of a formula's terms."""
