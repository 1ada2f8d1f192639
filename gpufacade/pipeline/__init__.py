"""From photos to regions, models and scores."""
