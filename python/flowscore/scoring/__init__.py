"""`evaluate`: from paths to results."""
