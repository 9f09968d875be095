"""The rows of a comparison: read, checked and settled once."""
