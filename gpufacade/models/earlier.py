"""The bundled models of earlier releases, which the folders that they began go on with."""

from gpufacade.models.model import BUNDLED_FOLDER, FacadeModel


def predecessor(model: FacadeModel, fingerprint: str) -> FacadeModel | None:
    """The model with that fingerprint, if it was once bundled under the name that `model` has."""
    for path in (BUNDLED_FOLDER / "earlier").glob("*.model"):
        name, _, _release = path.stem.rpartition("-")
        if FacadeModel.load(name).fingerprint == model.fingerprint:
            earlier = FacadeModel.load(path)
            if earlier.fingerprint == fingerprint:
                return earlier
    return None
