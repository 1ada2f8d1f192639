"""Find, download and read the frozen DINOv2 network that a `dino` model was trained on."""

import hashlib
import json
import logging
import os
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import huggingface_hub as hub
import huggingface_hub.constants
from safetensors.numpy import load_file

from gpufacade.errors import UnmetNeedError
from gpufacade.networks import dinov2
from gpufacade.networks.runtimes import Program

log = logging.getLogger(__name__)

FOLDER_VARIABLE = "GPUFACADE_BACKBONE"

_CONFIG, _WEIGHTS = _FILES = "config.json", "model.safetensors"


class Identity(NamedTuple):
    """What a model's file records of its backbone."""

    name: str  # on the Hugging Face hub, or else the last part of a folder's path
    revision: str | None  # the commit on the hub; None for a folder
    sha256: str  # of the weights' file


DEFAULT = Identity(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
)


class Backbone:
    """Only numbers are read from its folder, so no code from there runs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.build = dinov2.Build.of(json.loads((folder / _CONFIG).read_bytes()))
            weights = dinov2.weights_from(self.build, load_file(folder / _WEIGHTS))
        except Exception as error:  # JSON, safetensors and NumPy each have their own
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise UnmetNeedError(f"the backbone in {folder} cannot be used: {cause}") from error
        with (folder / _WEIGHTS).open("rb") as file:
            self.sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        self.token_width = dinov2.DEPTHS * self.build.width
        self.program = Program(partial(dinov2.tokens, self.build), weights)  # all models share it


def identify(name_or_folder: str | os.PathLike[str] | None) -> Identity:
    """Get the backbone to train on, so that `find_backbone` finds it from now on."""
    given = os.fspath(name_or_folder or os.environ.get(FOLDER_VARIABLE) or DEFAULT.name)
    if not Path(given).is_dir():
        folder = _from_hub(given, DEFAULT.revision if given == DEFAULT.name else None)
        # The hub's cache names each folder for its commit.
        return Identity(given, folder.name, read_backbone(folder).sha256)
    folder = Path(given).resolve()
    sha256 = read_backbone(folder).sha256
    try:
        _note_of(sha256).parent.mkdir(parents=True, exist_ok=True)
        _note_of(sha256).write_bytes(os.fsencode(folder))
    except OSError as error:
        if not os.environ.get(FOLDER_VARIABLE):
            raise UnmetNeedError(
                f"cannot note where the backbone lies ({error}): set {FOLDER_VARIABLE} to {folder}"
            ) from error
    return DEFAULT if sha256 == DEFAULT.sha256 else Identity(folder.name, None, sha256)


def find_backbone(identity: Identity) -> Backbone:
    """The very backbone that a head was trained on."""
    note, named = _note_of(identity.sha256), os.environ.get(FOLDER_VARIABLE)
    noted = Path(os.fsdecode(note.read_bytes())) if note.is_file() else None
    if named:
        folder = Path(named).resolve()
    elif noted and (noted / _WEIGHTS).is_file():
        folder = noted
    elif identity.revision:
        folder = _from_hub(identity.name, identity.revision)
    else:
        raise UnmetNeedError(
            f"this model was trained on the backbone in a folder named {identity.name!r}, which "
            f"was not found: set {FOLDER_VARIABLE} to that folder"
        )
    backbone = read_backbone(folder)
    if backbone.sha256 != identity.sha256:
        raise UnmetNeedError(
            f"{folder / _WEIGHTS} does not hold the weights of {identity.name} that this model "
            f"was trained on (SHA-256 {identity.sha256}): set {FOLDER_VARIABLE} to a folder that "
            "has those"
            + ", or delete the file to have them downloaded"
            * bool(identity.revision and not named)
        )
    return backbone


def _note_of(sha256: str) -> Path:
    """Where this user's cache notes the folder that has those weights. A model's file does not,
    since it may be passed on."""
    return Path(hub.constants.HF_ASSETS_CACHE, "gpufacade", sha256)


def read_backbone(folder: Path) -> Backbone:
    """The backbone in a folder, which is read once while its weights stay as they are."""
    if lacking := [name for name in _FILES if not (folder / name).is_file()]:
        raise UnmetNeedError(
            f"the backbone's folder {folder} lacks {' and '.join(lacking)}: "
            f"copy both {_CONFIG} and {_WEIGHTS} there. No other format of weights is read"
        )
    weights = (folder / _WEIGHTS).stat()
    return _read_once(folder, (weights.st_size, weights.st_mtime_ns))


@lru_cache(maxsize=2)
def _read_once(folder: Path, _stamp: tuple[int, int]) -> Backbone:
    return Backbone(folder)


def _from_hub(name: str, revision: str | None) -> Path:
    """A folder in the hub's cache. A revision that is already there needs no network."""
    if revision:
        kept = [hub.try_to_load_from_cache(name, file, revision=revision) for file in _FILES]
        if all(isinstance(path, str) for path in kept):
            return Path(kept[0]).parent
    try:
        if not hub.constants.HF_HUB_OFFLINE:
            # This fails at once without a network, where the download would try again and again.
            found = hub.get_hf_file_metadata(hub.hf_hub_url(name, _WEIGHTS, revision=revision))
            revision = found.commit_hash
            log.info("Getting the backbone %s (%.0f MB), once", name, (found.size or 0) / 1e6)
        paths = [hub.hf_hub_download(name, file, revision=revision) for file in _FILES]
    except Exception as error:  # the hub's client and its HTTP library have many kinds
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UnmetNeedError(
            f"cannot get the backbone {name} from the Hugging Face hub ({cause}). Either run this "
            f"once with a network, or copy the backbone's {_CONFIG} and {_WEIGHTS} into a folder "
            f"and set {FOLDER_VARIABLE} to that. The less accurate model `street` needs no "
            "download: pass --model street"
        ) from error
    return Path(paths[0]).parent
