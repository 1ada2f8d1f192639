"""The model, its file, the presets and training."""
