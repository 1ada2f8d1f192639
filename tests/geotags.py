"""Photos with the EXIF tags that cameras write."""

from pathlib import Path

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from tests import small


def fractions(*values):
    """Each is a whole number, or a numerator with its denominator."""
    return tuple(IFDRational(*(it if isinstance(it, tuple) else (it, 1))) for it in values)


SANTIAGO = {
    "GPSLatitudeRef": "S",
    "GPSLatitude": fractions(33, 26, (1524, 100)),
    "GPSLongitudeRef": "W",
    "GPSLongitude": fractions(70, 39, (180, 100)),
    "GPSImgDirectionRef": "T",
    "GPSImgDirection": IFDRational(24725, 100),
    "DateTimeOriginal": "2024:05:01 14:03:22",
    "OffsetTimeOriginal": "-04:00",
}
PLACE, HEADING, TAKEN = (-33.4375667, -70.6505), 247.25, "2024-05-01T14:03:22-04:00"


def exif_of(**changes):
    """SANTIAGO's tags as bytes; None leaves one out."""
    tags = {name: value for name, value in (SANTIAGO | changes).items() if value is not None}
    exif = Image.Exif()
    exif[IFD.GPSInfo] = {GPS[name]: tags[name] for name in tags if name.startswith("GPS")}
    exif[IFD.Exif] = {Base[name]: tags[name] for name in tags if not name.startswith("GPS")}
    return exif.tobytes()


def xmp_of(as_elements=False, **tags):
    """A packet with those properties, whose names have `_` for the colon."""
    tags = {name.replace("_", ":"): value for name, value in tags.items()}
    if as_elements:
        inner = "".join(f"<{name}>{value}</{name}>\n" for name, value in tags.items())
        return f"<rdf:Description>\n{inner}</rdf:Description>".encode()
    inner = " ".join(f'{name}="{value}"' for name, value in tags.items())
    return f"<rdf:Description {inner}/>".encode()


def sphere_tags(**tags):
    return xmp_of(GPano_ProjectionType="equirectangular", **{f"GPano_{k}": tags[k] for k in tags})


def tagged_photo(path, seed=0, **changes):
    with Image.open(small.photo(path, seed)) as plain:
        image = plain.copy()
    image.save(path, exif=exif_of(**changes))
    return Path(path)
