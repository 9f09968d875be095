"""A Fit as a file, and back. `docs/format.md` describes the format, which every later release must read."""
