"""The names of the paper's 164 features."""

_CHANNELS = ("red", "green", "blue", "hue", "saturation", "value")

FEATURE_NAMES: tuple[str, ...] = (
    "area",
    "circumference",
    "form_factor",
    "height",
    "width",
    "box_fill",
    *(f"mean_{channel}" for channel in _CHANNELS),
    *(f"variance_{channel}" for channel in _CHANNELS),
    *(f"gradient_{channel}_magnitude_{step:02}" for channel in _CHANNELS for step in range(15)),
    *(
        f"gradient_{channel}_direction_{angle:03}"
        for channel in _CHANNELS
        for angle in range(0, 360, 45)
    ),
    *(
        f"{kind}_edges_by_{measure}"
        for kind in ("parallel", "major_axis", "minor_axis")
        for measure in ("length", "count")
    ),
    "right_angles_by_count",
    "right_angle_edges_by_length",
)
"""A name for each column of `region_features`; the paper's feature f<k> is entry k - 1."""
