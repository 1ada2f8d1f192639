"""What each warning code means, and what to do about it.

The page of a run shows these texts, and a test keeps the tables of docs/warnings.md equal to them.
"""

from typing import NamedTuple

NOT_FOUND = "not_found"  # stands in for the main facade's code, in a photo that has no facade


class Explanation(NamedTuple):
    """In the texts, backticks mark what is typed."""

    label: str
    blank: str  # the figures that the tables then leave out
    meaning: str
    cure: str


_RETRAIN = "correct the labels of some such photos and train on them"

PHOTO_WARNINGS = {
    "no_facade": Explanation(
        "no facade",
        "all figures",
        "Almost nothing in the photo is labelled as wall.",
        "Leave the photo out. If it does show a building, crop it closer.",
    ),
    "unsure": Explanation(
        "unsure",
        "all figures",
        "The model is sure of no window. The scene may be unlike those that it knows, or the wall "
        "may have none.",
        f"Use a closer, sharper photo. If the windows are plain to see, {_RETRAIN}.",
    ),
    "dark": Explanation(
        "too dark",
        "all figures",
        "The photo is black, or so dim that the model finds no wall or no sure window.",
        "Use a photo taken by day.",
    ),
    "cube_map": Explanation(
        "cube map",
        "all figures",
        "The picture holds the six faces of a cube map, which bend walls at their edges.",
        "Export the panorama as an equirectangular picture.",
    ),
    "fisheye": Explanation(
        "unstitched fisheye",
        "all figures",
        "The picture holds the round images of a 360° camera's lenses.",
        "Stitch it with the camera maker's program, as an equirectangular picture.",
    ),
}

FACADE_WARNINGS = {
    "cut_top": Explanation(
        "top cut off",
        "storeys, windows, doors",
        "The frame hides the eaves, so there may be more storeys than `storeys_at_least`. The "
        "ratio covers what shows.",
        "Use a photo from farther back, or with the camera turned upright.",
    ),
    "cut_bottom": Explanation(
        "foot cut off",
        "storeys, windows, doors",
        "The frame hides the foot of the wall, so the lowest storey may not be the ground floor. "
        "The ratio covers what shows.",
        "Use a photo that shows the ground.",
    ),
    "cut_side": Explanation(
        "side cut off",
        "windows, doors",
        "The wall reaches the left or right edge, as in most street photos. The ratio covers "
        "what shows.",
        "Nothing, unless you need the counts: then use a wider photo.",
    ),
    "few_windows": Explanation(
        "few windows",
        "storeys, if it has no window",
        "Fewer than two windows were found on the wall, which says little of its storeys.",
        f"If it has more, {_RETRAIN}.",
    ),
    "merged_windows": Explanation(
        "merged windows",
        "all figures",
        "Much of the wall is labelled as very tall windows: the model ran them together, or it is "
        "a glass wall.",
        f"Use a closer photo, or {_RETRAIN}.",
    ),
    "hidden": Explanation(
        "mostly hidden",
        "ratio",
        "Trees, cars or other things hide most of the wall.",
        "Use a photo from another spot, or from winter.",
    ),
    "oblique": Explanation(
        "seen from aside",
        "ratio",
        "The wall is seen from so far aside that reveals and balconies hide the glass.",
        "Use a photo from in front of it.",
    ),
    "unsure_ratio": Explanation(
        "unsure ratio",
        "ratio",
        "The margin would be over 0.15, or no window was found on a wall too small, hidden or "
        "slanted to show one.",
        "Use a closer, sharper photo.",
    ),
    "unsure_storeys": Explanation(
        "unsure storeys",
        "storeys",
        "The rows of windows do not fit the wall's height, so their count is probably wrong.",
        "Use a closer photo, from in front of it.",
    ),
    "unsure_outline": Explanation(
        "unsure outline",
        "nothing",
        "It is not clear where the wall ends. It may be several houses, or a part of one.",
        "Look at the overlay, and correct the corners with `--corners` if need be.",
    ),
    NOT_FOUND: Explanation(
        "not found",
        "the facade's figures",
        "The photo has figures of its own, but no wall in it was large and straight enough to be "
        "measured as a facade.",
        "Crop the photo closer, or give the wall's corners with `--corners`.",
    ),
}

EXPLANATIONS = PHOTO_WARNINGS | FACADE_WARNINGS
