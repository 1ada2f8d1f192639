"""Photos, annotations, the feature store and synthetic facades."""
