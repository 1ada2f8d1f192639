"""The last stages of each job on tiny arrays, last first: see `backend.compiling.ahead`."""

import numpy as np

from gpufacade import backend
from gpufacade.backend.stacks import Stack


def end_of_predict() -> None:
    from gpufacade.facades.objects import find_openings
    from gpufacade.facades.roles import Roles
    from gpufacade.geometry.framing import Framing
    from gpufacade.io.photos import decoded
    from gpufacade.learning.trees import Trees, softmax

    windows = Stack.of([np.zeros((4, 4), np.uint8)])
    framing = Framing.whole(decoded(np.zeros((4, 4, 3), np.uint8)))
    find_openings(windows, windows, [framing], Roles(window=(0,), door=(), wall=(0,)))
    backend.resize.winners(Stack.of([np.zeros((2, 2, 2), np.uint8)]), windows.frames)
    features, thresholds = np.zeros((1, 1), np.int32), np.zeros((1, 1), np.float32)
    softmax(Trees(1, features, thresholds, np.zeros((1, 2, 2), np.int32)).scores(thresholds))


def end_of_extract() -> None:
    from gpufacade.features.paper.table import region_features

    region_features(np.zeros((4, 4, 3), np.uint8), np.zeros((4, 4), np.uint8))
