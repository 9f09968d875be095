"""The package's version, which a saved file records."""

VERSION = "0.2.0"
