"""The package's version, which a saved file records."""

VERSION = "0.1.0"
