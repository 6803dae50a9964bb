"""Test images, and files that hold them."""

from dataclasses import dataclass

import numpy as np
import tifffile

from reference.image import Image

GDAL_NODATA = 42113


@dataclass(frozen=True)
class Picture:
    """Samples, height x width x bands, with what a file says about them."""

    samples: np.ndarray
    nodata: float | None = None
    last_band: str | None = None
    """The last band's role, by tifffile's name: "unassalpha", "assocalpha" or "unspecified"."""
    cmyk: bool = False

    @property
    def image(self):
        alpha = self.last_band == "unassalpha"
        return Image.of(self.samples, nodata=self.nodata, alpha=alpha, cmyk=self.cmyk)

    def write(self, path, tags=(), **options):
        bands = self.samples.shape[2]
        nodata = [] if self.nodata is None else [(GDAL_NODATA, "s", 0, str(self.nodata))]
        colours = bands - bool(self.last_band)
        tifffile.imwrite(
            path,
            self.samples[..., 0] if bands == 1 else self.samples,
            photometric="separated" if self.cmyk else "rgb" if colours == 3 else "minisblack",
            planarconfig="contig" if bands > 1 else None,
            extrasamples=[self.last_band] if self.last_band else None,
            extratags=[*nodata, *tags],
            metadata=None,
            **options,
        )

    @staticmethod
    def read(path):
        with tifffile.TiffFile(path) as tiff:
            page = tiff.pages.first
            nodata = page.tags.valueof(GDAL_NODATA)
            extra = [tifffile.EXTRASAMPLE(kind).name.lower() for kind in page.extrasamples]
            return Picture(
                page.asarray().reshape(page.imagelength, page.imagewidth, page.samplesperpixel),
                nodata=None if nodata is None else float(nodata),
                last_band=extra[-1] if extra else None,
                cmyk=page.photometric == tifffile.PHOTOMETRIC.SEPARATED,
            )


def noise(width=67, height=45, bands=3, sample_type="uint8", seed=1):
    """Samples over an integer type's whole range, or from 0 to 1."""
    random = np.random.default_rng(seed)
    shape = (height, width, bands)
    if np.dtype(sample_type).kind == "f":
        return random.random(shape).astype(sample_type)
    limits = np.iinfo(sample_type)
    return random.integers(limits.min, limits.max, shape, sample_type, endpoint=True)


def row(values, sample_type):
    """An image of one row and one band."""
    return np.array(values, sample_type).reshape(1, -1, 1)


def with_holes(samples, nodata):
    """Sets a block and a corner to nodata in all bands, and other specks in each band."""
    height, width, _ = samples.shape
    holed = samples.copy()
    holed[np.random.default_rng(2).random(samples.shape) < 0.03] = nodata
    holed[height // 3 : height // 2, width // 3 : width // 2] = nodata
    holed[0, 0] = nodata
    return Picture(holed, nodata=None if np.isnan(nodata) else nodata)


def with_alpha(samples, *, clear_block):
    """Makes the last band an alpha that is well above 0, but for an optional clear block."""
    height, width, _ = samples.shape
    covered = samples.copy()
    covered[..., -1] = np.maximum(covered[..., -1], Image.of(samples).white / 2)
    if clear_block:
        covered[height // 4 : 3 * height // 4, width // 4 : 3 * width // 4, -1] = 0
    return Picture(covered, last_band="unassalpha")
