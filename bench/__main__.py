"""Check each result, then time it beside its peers. For a GPU, see `bench.gpu`."""

import argparse
import os
from itertools import chain
from pathlib import Path

PARTS = ("images", "stumps", "growth", "memory", "width", "commands", "default", "host", "cores")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="photos; synthetic ones by default")
    parser.add_argument("--photos", type=int, default=4, help="how many of them to use")
    parser.add_argument("--rows", type=int, default=100_000, help="rows of the stumps' table")
    parser.add_argument("--cores", type=int, default=1, help="cores for us and for each peer")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--json", type=Path, help="write the JSON here, not after the table")
    options = parser.parse_args()
    # Libraries read these as they load.
    for variable in ("GPUFACADE_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[variable] = str(options.cores)
    os.environ["GPUFACADE_BACKEND"] = "numpy"
    from bench import commands, harness, host, inputs, network, peers, scaling, width

    photos = inputs.load_photos(options.folder, options.photos)
    parts = {
        "images": peers.images(photos),
        "stumps": peers.stumps(options.rows),
        "growth": scaling.growth(photos, options.rows),
        "memory": scaling.memory(photos),
        "width": width.width(photos),
        "commands": commands.commands(photos),
        "default": chain(network.default_model(photos), commands.default_model(photos)),
        "host": host.host(photos),
        "cores": commands.beside_separate_runs(photos),
    }
    notes = {
        "photos": str(options.folder or "synthetic"),
        "shapes": [photo.shape[:2] for photo in photos],
    }
    harness.report(chain.from_iterable(parts[part] for part in options.only), notes, options.json)


if __name__ == "__main__":
    main()
