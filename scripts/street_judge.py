"""The judge, which chooses among the meanings of a data set's labels.

It is a logistic regression on the backbone's tokens. It learns from the labels that have only one
meaning, and from `street_points.csv`. Those points are model-labelled: the tokens of the training
photos were clustered, and a vision-language model named the clusters from their patches.
"""

import csv
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from gpufacade.backend.stacks import Frames, Stack, nearest
from gpufacade.features.exposure import evened
from gpufacade.geometry.resizing import resized_picture, shape_with
from gpufacade.learning.chance import some_of
from gpufacade.networks.backbone import DEFAULT, find_backbone
from gpufacade.networks.looks import look

Tokens = NDArray[np.float16]  # (rows, columns, width)

_PATCHES = 1000
_PATCHES_OF_A_CLASS = 10  # that it learns from, in each photo
_POINT_WEIGHT = 5  # of a named point, beside such a patch
_POINTS_FILE = Path(__file__).with_name("street_points.csv")


def describe(image: NDArray[np.uint8]) -> Tokens:
    grid = shape_with(_PATCHES, image.shape)
    [tokens] = look(find_backbone(DEFAULT), evened(Stack.of([image])), Frames([grid]))
    _, deeper_half = np.hsplit(tokens, 2)
    return deeper_half.astype(np.float16).reshape(*grid, -1)


class Judge:
    def __init__(
        self, classes: Sequence[str], photos: Iterable[tuple[Path, Tokens, NDArray[np.int8]]]
    ) -> None:
        """Each photo has its class map, in which all but the certain classes are -1."""
        points, examples = _read_points(), []
        for path, tokens, class_map in photos:
            rows, columns = map(nearest, class_map.shape, tokens.shape[:2])
            labels = class_map[rows][:, columns]
            for index in np.unique(labels[labels >= 0]):
                own = tokens[labels == index]
                chosen = own[some_of(len(own), _PATCHES_OF_A_CLASS, path.name)]
                examples += [(token, index, 1) for token in chosen]
            for name, place in points[path.name]:
                token = tokens[tuple(place * tokens.shape[:2] // 1000)]
                examples.append((token, classes.index(name), _POINT_WEIGHT))
        table, labels, weights = map(np.array, zip(*examples, strict=True))
        self._regression = LogisticRegression(C=0.001, max_iter=1000)
        self._regression.fit(table.astype(np.float32), labels, weights)

    def scores(self, tokens: Tokens, shape: tuple[int, ...]) -> NDArray[np.float32]:
        """(H, W, K) probabilities, for a photo of that shape."""
        found = self._regression.predict_proba(tokens.reshape(-1, tokens.shape[2]))
        coarse = np.rint(255 * found).astype(np.uint8, order="C").reshape(*tokens.shape[:2], -1)
        return resized_picture(coarse, (shape[0], shape[1]), cubic=False) / np.float32(255)


def _read_points() -> dict[str, list[tuple[str, NDArray[np.int64]]]]:
    """By the photo's file name: each point's class, and its row and column in thousandths."""
    points = defaultdict(list)
    with _POINTS_FILE.open(encoding="utf-8", newline="") as file:
        for photo, name, places in list(csv.reader(file))[1:]:
            pairs = np.array(places.split(), np.int64).reshape(-1, 2)
            points[Path(photo).name] += [(name, pair) for pair in pairs]
    return points
