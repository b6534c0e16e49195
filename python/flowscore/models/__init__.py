"""Running an estimator on a dataset's images."""
