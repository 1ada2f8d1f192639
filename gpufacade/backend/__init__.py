"""The back end in use: ``name``, ``reason``, the array module ``xp`` and a module for each stage.

``backend.scale`` is ``backend/cuda/scale.py`` or ``backend/numpy/scale.py``, and so on. Look a
stage up where it is used, not with ``from ... import``: that keeps CuPy and Numba unloaded until
there is work for them.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpufacade.backend.choice import choose
from gpufacade.errors import BackendError

_choice = choose()
_STAGES = frozenset(path.stem for path in (Path(__file__).parent / "numpy").glob("[a-z]*.py"))

if TYPE_CHECKING:
    from gpufacade.backend.numpy import boxes as boxes
    from gpufacade.backend.numpy import coding as coding
    from gpufacade.backend.numpy import columns as columns
    from gpufacade.backend.numpy import compiling as compiling
    from gpufacade.backend.numpy import device as device
    from gpufacade.backend.numpy import hierarchy as hierarchy
    from gpufacade.backend.numpy import losses as losses
    from gpufacade.backend.numpy import painting as painting
    from gpufacade.backend.numpy import partition as partition
    from gpufacade.backend.numpy import patches as patches
    from gpufacade.backend.numpy import polygons as polygons
    from gpufacade.backend.numpy import resize as resize
    from gpufacade.backend.numpy import runs as runs
    from gpufacade.backend.numpy import scale as scale
    from gpufacade.backend.numpy import scoring as scoring
    from gpufacade.backend.numpy import seams as seams
    from gpufacade.backend.numpy import spheres as spheres
    from gpufacade.backend.numpy import splits as splits
    from gpufacade.backend.numpy import sums as sums
    from gpufacade.backend.numpy import tallies as tallies
    from gpufacade.backend.numpy import texture as texture
    from gpufacade.backend.numpy import warps as warps

    name: str
    reason: str
    hint: str | None
    xp: Any
else:

    def __getattr__(attribute: str) -> Any:
        if attribute in ("reason", "hint"):
            return getattr(_choice, attribute)
        if attribute not in ("name", "xp") and attribute not in _STAGES:
            raise AttributeError(f"module {__name__!r} has no attribute {attribute!r}")
        # Raised here, not at import, so that the command line can report it without a traceback.
        if _choice.name is None:
            raise BackendError(_choice.reason)
        if attribute == "name":
            return _choice.name
        if attribute == "xp":
            return __getattr__("device").xp
        return import_module(f"{__name__}.{_choice.name}.{attribute}")
