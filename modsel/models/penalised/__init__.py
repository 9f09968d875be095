"""The lasso, the elastic net and ridge regression, as candidates."""
