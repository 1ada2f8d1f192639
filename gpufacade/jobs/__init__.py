"""Resumable runs over folders, with their ledger, feature store and tables."""
