"""What a fit predicts: a distribution of the response for each row."""
