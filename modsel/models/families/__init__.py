"""Families of distributions, with their links."""
