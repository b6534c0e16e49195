"""From a path to its members; reading, writing and converting flow; the gate for outputs."""
