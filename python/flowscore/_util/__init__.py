"""Helpers that know nothing of flow."""
