"""Resizing, warps and shapes."""
