"""The ways to train and label. `default` and `paper` each have a `fit` and a `Labeller`."""

PRESETS = ("default", "paper")

MAX_CLASSES = 255
MAX_WORKING_PIXELS = 1 << 20
