"""A frozen DINOv2 network, which describes each patch of a photo. It needs the extra `dino`."""

import hashlib
import json
import os
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from huggingface_hub import constants, hf_hub_download
from transformers import Dinov2Config, Dinov2Model
from transformers.utils import logging as transformers_logging

from gpufacade.errors import UnmetNeedError

FOLDER_VARIABLE = "GPUFACADE_BACKBONE"
PATCH = 14  # pixels along a side
DEPTHS = 4  # tokens are taken after each quarter of the blocks

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# All that is taken from the configuration. Other keys can name code for transformers to fetch.
_SHAPE = (
    *("hidden_size", "num_hidden_layers", "num_attention_heads", "mlp_ratio", "hidden_act"),
    *("layer_norm_eps", "image_size", "patch_size", "qkv_bias", "use_swiglu_ffn", "use_mask_token"),
)
_HOST = torch.device("cpu")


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
    def __init__(self, folder: Path) -> None:
        network = _read_network(folder)
        self._networks = {_HOST: network}
        self.width: int = DEPTHS * network.config.hidden_size
        with (folder / _WEIGHTS).open("rb") as file:
            self.sha256 = hashlib.file_digest(file, "sha256").hexdigest()

    def tokens(self, pixels: torch.Tensor) -> torch.Tensor:
        """(n, H / PATCH, W / PATCH, width) float16, from what `normalised` gives."""
        if pixels.device not in self._networks:
            self._networks[pixels.device] = deepcopy(self._networks[_HOST]).to(pixels.device)
        network, (count, _, height, width) = self._networks[pixels.device], pixels.shape
        half_on_gpu = torch.autocast(pixels.device.type, torch.float16, enabled=pixels.is_cuda)
        with torch.no_grad(), half_on_gpu:
            state, blocks, kept = network.embeddings(pixels), network.encoder.layer, []
            for done, block in enumerate(blocks, 1):
                state = block(state)
                if done % (len(blocks) // DEPTHS) == 0:
                    kept.append(network.layernorm(state[:, 1:]))  # the first token is no patch
        return torch.cat(kept, dim=2).half().reshape(count, height // PATCH, width // PATCH, -1)


def normalised(images: torch.Tensor) -> torch.Tensor:
    """(n, H, W, 3) uint8 images as the (n, 3, H, W) floats that the network was trained on."""
    mean, deviation = torch.tensor([_IMAGENET_MEAN, _IMAGENET_DEVIATION], device=images.device)
    return ((images / 255 - mean) / deviation).permute(0, 3, 1, 2)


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
    return Path(constants.HF_ASSETS_CACHE, "gpufacade", sha256)


def read_backbone(folder: Path) -> Backbone:
    """The backbone in a folder, which is read once while its weights stay as they are."""
    if lacking := [name for name in (_CONFIG, _WEIGHTS) if not (folder / name).is_file()]:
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
    try:
        for file in (_CONFIG, _WEIGHTS):
            path = hf_hub_download(name, file, revision=revision)
            revision = Path(path).parent.name  # both from one commit
    except Exception as error:  # the hub's client and its HTTP library have many kinds
        raise UnmetNeedError(
            f"cannot get the backbone {name}, which is no folder here, from the Hugging Face hub "
            f"({str(error).strip().splitlines()[0]}). Check the name and the network, or copy its "
            f"{_CONFIG} and {_WEIGHTS} into a folder and set {FOLDER_VARIABLE} to that"
        ) from error
    return Path(path).parent


def _read_network(folder: Path) -> Any:
    """Always as transformers' own class, so that no code from the folder runs."""
    had_bars = transformers_logging.is_progress_bar_enabled()
    transformers_logging.disable_progress_bar()
    try:
        settings = json.loads((folder / _CONFIG).read_bytes())
        if settings.get("model_type") != "dinov2" or settings.get("patch_size", PATCH) != PATCH:
            raise ValueError(f"it is not a DINOv2 network with patches of {PATCH} pixels")
        if settings["num_hidden_layers"] % DEPTHS:
            raise ValueError(f"its blocks are not a multiple of {DEPTHS}")
        network, report = Dinov2Model.from_pretrained(
            folder,
            config=Dinov2Config(**{key: settings[key] for key in _SHAPE if key in settings}),
            use_safetensors=True,
            local_files_only=True,
            dtype=torch.float32,
            output_loading_info=True,
        )
        if report["missing_keys"]:
            raise ValueError(f"{_WEIGHTS} lacks some of the weights that {_CONFIG} describes")
    except Exception as error:  # JSON, safetensors and transformers each have their own
        raise UnmetNeedError(f"the backbone in {folder} cannot be used: {error}") from error
    finally:
        if had_bars:
            transformers_logging.enable_progress_bar()
    return network.eval()
