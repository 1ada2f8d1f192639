"""The default preset's features."""
