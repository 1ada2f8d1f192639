"""Resumable jobs that turn a folder of photos into a folder of results."""
