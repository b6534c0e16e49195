"""Checking and building uploads for the benchmarks' servers."""
