"""Evaluation and feature selection."""
