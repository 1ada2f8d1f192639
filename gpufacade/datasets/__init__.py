"""Annotated photos: finding, pairing and splits, annotation formats, synthetic facades."""
