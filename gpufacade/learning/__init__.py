"""Boosting, feature selection and metrics, on plain tables."""
