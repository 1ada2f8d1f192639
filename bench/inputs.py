"""What the benchmarks work on."""

import shutil
from pathlib import Path

import numpy as np
from PIL import Image

import gpufacade as gf
from gpufacade.datasets.finding import find_photos
from gpufacade.datasets.synthetic import draw_facade

SHAPE = (512, 683)


def load_photos(folder: Path | None, count: int) -> list[np.ndarray]:
    """Photos spread evenly over a folder, 683×512 ones if it has any; else synthetic ones."""
    if folder is None:
        return [draw_facade(seed, shape=SHAPE)[0] for seed in range(count)]
    found = find_photos([folder])
    images = [gf.read_image(photo.path) for photo in found[:: max(1, len(found) // (4 * count))]]
    images = [image for image in images if image.shape[:2] == SHAPE] or images
    return images[:: max(1, len(images) // count)][:count]


def mosaic(photos: list[np.ndarray], height: int, width: int) -> np.ndarray:
    """A large image with as much detail for each pixel as the photos have."""
    rows, columns = (min(photo.shape[axis] for photo in photos) for axis in (0, 1))
    image = np.empty((height, width, 3), np.uint8)
    corners = [(top, left) for top in range(0, height, rows) for left in range(0, width, columns)]
    for at, (top, left) in enumerate(corners):
        tile = image[top : top + rows, left : left + columns]
        tile[:] = photos[at % len(photos)][: len(tile), : tile.shape[1]]
    return image


def awkward_images(height: int, width: int) -> dict[str, np.ndarray]:
    y, x = np.mgrid[:height, :width] - np.array([height, width])[:, None, None] / 2
    arms = (np.hypot(y, x) / 12 + np.arctan2(y, x) / (2 * np.pi)) % 1 < 0.5
    return {
        "flat": np.full((height, width, 3), 128, np.uint8),
        "noise": np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8),
        "spiral": np.dstack([255 * arms.astype(np.uint8)] * 3),
    }


def stump_table(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """164 continuous columns, of which 20 tell the two classes apart, with noise."""
    random = np.random.default_rng(0)
    table = random.standard_normal((rows, 164), np.float32)
    signal = table[:, :160:8] @ np.linspace(1, 0.1, 20) + random.standard_normal(rows)
    return table, (signal > 0).astype(np.int64)


def resized(photo: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return np.array(Image.fromarray(photo).resize(shape[::-1], Image.Resampling.BICUBIC))


def of_mixed_sizes(photos: list[np.ndarray]) -> list[np.ndarray]:
    """Each side stretched by 0.7 to 1.3, so that the mean area stays about the same."""
    stretches = np.random.default_rng(0).uniform(0.7, 1.3, (len(photos), 2))
    return [
        resized(photo, tuple(np.rint(photo.shape[:2] * stretch).astype(int).tolist()))
        for photo, stretch in zip(photos, stretches, strict=True)
    ]


def as_from_a_camera(photo: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Enlarged, with a sensor's noise: without it a JPEG is small and too quick to decode."""
    noise = np.random.default_rng(0).integers(-5, 6, (*shape, 1), np.int16)
    return (resized(photo, shape) + noise).clip(0, 255).astype(np.uint8)


def write_folder(folder: Path, photos: list[np.ndarray], count: int) -> Path:
    """That many JPEGs, which show the photos in turn."""
    folder.mkdir()
    for at in range(count):
        if at < len(photos):
            Image.fromarray(photos[at]).save(folder / f"{at}.jpg", quality=95)
        else:
            shutil.copyfile(folder / f"{at % len(photos)}.jpg", folder / f"{at}.jpg")
    return folder
