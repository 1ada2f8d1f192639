"""Turn the nclx colours of HEIC and AVIF, the code points of ITU-T H.273, into an ICC profile."""

import re
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_HEADER_BYTES = 1 << 16
# sRGB's own curve, and those of ordinary video, for which viewers use it too.
_SRGB_CURVES = (0, 1, 2, 6, 7, 11, 12, 13, 14, 15)
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
_PQ, _HLG = 16, 18
_HDR_WHITE = 203  # cd/m² of a white wall, by ITU-R BT.2408
_KNEE = 0.75  # of that white: brighter light is squeezed into what is left of the range

_D65, _ILLUMINANT_C = (0.3127, 0.3290), (0.310, 0.316)
_SRGB_XY = [(0.64, 0.33), (0.30, 0.60), (0.15, 0.06), _D65]  # of red, green, blue and white
_OTHER_XY = {
    4: [(0.670, 0.330), (0.210, 0.710), (0.140, 0.080), _ILLUMINANT_C],
    5: [(0.640, 0.330), (0.290, 0.600), (0.150, 0.060), _D65],
    6: [(0.630, 0.340), (0.310, 0.595), (0.155, 0.070), _D65],
    7: [(0.630, 0.340), (0.310, 0.595), (0.155, 0.070), _D65],
    8: [(0.681, 0.319), (0.243, 0.692), (0.145, 0.049), _ILLUMINANT_C],
    9: [(0.708, 0.292), (0.170, 0.797), (0.131, 0.046), _D65],  # BT.2020
    11: [(0.680, 0.320), (0.265, 0.690), (0.150, 0.060), (0.314, 0.351)],
    12: [(0.680, 0.320), (0.265, 0.690), (0.150, 0.060), _D65],  # Display P3
    22: [(0.630, 0.340), (0.295, 0.605), (0.155, 0.077), _D65],
}
_D50 = np.array([0.9642, 1.0, 0.8249])  # the white of every ICC profile, in XYZ
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)


def in_avif(file: Any) -> dict[str, int] | None:
    """The numbers in an AVIF file's header, which Pillow does not report."""
    file.seek(0)
    found = re.search(rb"colrnclx(..)(..)", file.read(_HEADER_BYTES), re.DOTALL)
    names = "color_primaries", "transfer_characteristics"
    return dict(zip(names, map(int.from_bytes, found.groups()), strict=True)) if found else None


def icc_profile(nclx: Mapping[str, Any]) -> bytes | None:
    """The profile for numbers named as by pillow-heif, or None if they describe sRGB."""
    curve = nclx["transfer_characteristics"]
    xy = _OTHER_XY.get(nclx["color_primaries"], _SRGB_XY)
    if xy is _SRGB_XY and curve in _SRGB_CURVES:
        return None
    light = _light(np.linspace(0, 1, 256), curve)
    table = b"curv" + struct.pack(">4xI256H", 256, *np.rint(light * 65535).astype(int))
    tags = {b"wtpt": b"XYZ \0\0\0\0" + _fixed_point(_D50)}
    for channel, colorant in zip((b"r", b"g", b"b"), _colorants(xy).T, strict=True):
        tags[channel + b"XYZ"] = b"XYZ \0\0\0\0" + _fixed_point(colorant)
        tags[channel + b"TRC"] = table
    return _packed(tags)


def _light(signal: Floats, curve: int) -> Floats:
    """Linear light in 0..1 for stored values in 0..1."""
    if curve in _SRGB_CURVES:
        return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    if curve in _GAMMAS:
        return signal ** _GAMMAS[curve]
    if curve == _PQ:  # both formulas are those of ITU-R BT.2100
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        luminance = 10_000 * ratio ** (1 / 0.1593017578125)
    elif curve == _HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        luminance = 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    else:
        raise NotImplementedError(f"its transfer curve is number {curve}; save it in sRGB")
    light = luminance / _HDR_WHITE
    squeezed = _KNEE + (1 - _KNEE) * np.tanh((light - _KNEE) / (1 - _KNEE))
    return np.where(light <= _KNEE, light, squeezed)


def _colorants(xy: list[tuple[float, float]]) -> Floats:
    """The matrix from linear RGB to XYZ under D50, for the xy of red, green, blue and white."""
    x, y = np.transpose(xy)
    if not y.all():
        raise NotImplementedError("its primary colours are unknown; save it in sRGB")
    xyz = np.array([x, y, 1 - x - y]) / y
    primaries, white = xyz[:, :3], xyz[:, 3]
    to_xyz = primaries * np.linalg.solve(primaries, white)
    cone_gains = np.diag((_BRADFORD @ _D50) / (_BRADFORD @ white))
    return np.asarray(np.linalg.inv(_BRADFORD) @ cone_gains @ _BRADFORD @ to_xyz)


def _fixed_point(values: Floats) -> bytes:
    return np.rint(values * 65536).astype(">i4").tobytes()


def _packed(tags: dict[bytes, bytes]) -> bytes:
    """A display profile of version 2: the header, the list of tags, and their contents."""
    listed, offset = struct.pack(">I", len(tags)), 128 + 4 + 12 * len(tags)
    for name, content in tags.items():
        listed += struct.pack(">4sII", name, offset, len(content))
        offset += len(content)
    header = struct.pack(
        ">I4xB3x12s12x4s28x12s48x", offset, 2, b"mntrRGB XYZ ", b"acsp", _fixed_point(_D50)
    )
    return header + listed + b"".join(tags.values())
