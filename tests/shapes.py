"""Small images and label grids that several test files use."""

import numpy as np
from scipy import ndimage


def textured_photo(seed, height=48, width=64):
    """Coloured boxes under a little noise: quick, and with stable regions at several scales."""
    random = np.random.default_rng(seed)
    image = np.full((height, width, 3), random.integers(0, 256, 3), float)
    for _ in range(3 + height * width // 500):
        top, left = random.integers(0, (height, width))
        rows, columns = random.integers(6, 28, 2)
        image[top : top + rows, left : left + columns] = random.integers(0, 256, 3)
    noise = ndimage.gaussian_filter(random.normal(0, 3, image.shape), (0.6, 0.6, 0))
    return (image + noise).clip(0, 255).astype(np.uint8)


def spiral(side):
    """A one-pixel path of ones that winds inwards between one-pixel walls of zeros."""
    grid = np.zeros((side, side), np.int32)
    for inset in range(0, (side + 1) // 2, 2):
        far = side - 1 - inset
        grid[inset, max(inset - 2, 0) : far + 1] = grid[inset : far + 1, far] = 1
        if far - inset >= 2:
            grid[far, inset : far + 1] = grid[inset + 2 : far + 1, inset] = 1
    return grid


def turned_rectangle(height, width, degrees, side=None):
    side = side or int(np.hypot(height, width)) + 6
    y, x = np.mgrid[:side, :side] - side / 2 + 0.31
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return (abs(x * cosine + y * sine) < width / 2) & (abs(y * cosine - x * sine) < height / 2)


def in_raster_order(labels):
    """The same partition, numbered 1..n by first pixels."""
    _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return (np.argsort(np.argsort(firsts)) + 1)[inverse].reshape(labels.shape)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
