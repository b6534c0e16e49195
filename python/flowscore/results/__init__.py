"""A `Result`: its figures, its file, its display, and merging."""
