"""From a formula's text to columns of numbers. patsy is imported only here."""
