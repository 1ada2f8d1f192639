"""The ways to train and label. Each preset's module has a `fit` and a `Labeller`."""

PRESETS = ("default", "paper")

MAX_CLASSES = 255
MAX_WORKING_PIXELS = 1 << 20
