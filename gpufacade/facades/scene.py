"""All that the search for facades knows of a photo."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.facades.objects import Objects
from gpufacade.facades.roles import Roles
from gpufacade.geometry.framing import Framing


class Scene(NamedTuple):
    image: NDArray[np.uint8]
    classes: NDArray[np.uint8]
    confidence: NDArray[np.uint8]
    framing: Framing
    roles: Roles
    windows: Objects
    doors: Objects
