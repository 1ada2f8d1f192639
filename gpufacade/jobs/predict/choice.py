"""Decide which model labels a folder's photos, without loading it before it is needed."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from gpufacade.io.files import PathLike
from gpufacade.jobs import resume
from gpufacade.jobs.predict.folder import Folder, Settings
from gpufacade.models.model import BUNDLED, BUNDLED_FOLDER, DEFAULT_MODEL, FacadeModel


@dataclass
class Choice:
    name: str  # a bundled model's or a file's; empty if unknown
    fingerprint: str
    loaded: FacadeModel | None = None

    @classmethod
    def of(cls, model: FacadeModel | PathLike = DEFAULT_MODEL) -> "Choice":
        """A bundled model is not loaded yet, since that may take a download."""
        if isinstance(model, str) and model in BUNDLED:
            content = (BUNDLED_FOLDER / f"{model}.model").read_bytes()
            return cls(model, hashlib.sha256(content).hexdigest())
        if isinstance(model, FacadeModel):
            loaded, name = model, ""
        else:
            loaded, name = FacadeModel.load(model), Path(model).name
        if bundled := _bundled(loaded.fingerprint):
            name = bundled.name
        elif name in BUNDLED:  # or it would pass for that model's successor
            name = f"./{name}"
        return cls(name, loaded.fingerprint, loaded)

    def load(self) -> FacadeModel:
        self.loaded = self.loaded or FacadeModel.load(self.name)
        return self.loaded

    def settings(self, projection: str) -> Settings:
        model = self.load()
        classes = list(model.class_names), model.colours.tolist(), model.roles._asdict()
        return Settings(self.name, self.fingerprint, projection, *classes)


def to_go_on_with(folder: Folder, given: Choice | None, projection: str | None) -> Choice | None:
    """The model that began the folder; None if it is neither given nor bundled any longer."""
    began = folder.settings
    is_successor = given and given.name in BUNDLED and given.name == began.model
    if given and is_successor and given.fingerprint != began.fingerprint:
        given = None  # the same command as before an upgrade still opens the folder
    before = {"model": began.fingerprint, "projection": began.projection}
    now = {"model": (given or began).fingerprint, "projection": projection or began.projection}
    resume.check_settings(folder.out, before, now)
    return given or _bundled(began.fingerprint)


def _bundled(fingerprint: str) -> Choice | None:
    return next((it for it in map(Choice.of, BUNDLED) if it.fingerprint == fingerprint), None)
