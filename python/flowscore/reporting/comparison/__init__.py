"""Significance tests between methods."""
