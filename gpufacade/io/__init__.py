"""Read photos and text, list folders, and write files safely."""
