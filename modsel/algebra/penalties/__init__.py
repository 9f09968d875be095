"""The lasso, the elastic net and ridge regression, along paths of penalties, for many sets of rows at once."""
