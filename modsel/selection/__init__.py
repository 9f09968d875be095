"""Choosing among candidates, and keeping rows apart to test the choice."""
