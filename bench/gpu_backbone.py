"""Write a float16 copy of the default model's backbone, at half its size, for `--backbone`."""

import argparse
import os
import shutil
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

import gpufacade as gf
from gpufacade.models.model import BUNDLED_FOLDER, DEFAULT_MODEL
from gpufacade.models.model_file import pack, unpack
from gpufacade.networks.backbone import DEFAULT, FOLDER_VARIABLE, find_backbone, read_backbone


def write_copy(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source / "config.json", folder / "config.json")
    weights = load_file(source / "model.safetensors")
    save_file({n: it.astype(np.float16) for n, it in weights.items()}, folder / "model.safetensors")


def default_model(copy: Path | None) -> gf.FacadeModel:
    """On a copy of its backbone, if there is one. A model accepts only the weights it records."""
    if copy is None:
        return gf.FacadeModel.load()
    os.environ[FOLDER_VARIABLE] = str(copy)
    file = BUNDLED_FOLDER / f"{DEFAULT_MODEL}.model"
    header, arrays = unpack(file.read_bytes(), DEFAULT_MODEL)
    header["settings"]["backbone"]["sha256"] = read_backbone(copy.resolve()).sha256
    return gf.FacadeModel(pack(header, arrays))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu_backbone", description=__doc__)
    parser.add_argument("folder", type=Path)
    write_copy(find_backbone(DEFAULT).folder, parser.parse_args().folder)


if __name__ == "__main__":
    main()
