"""GDAL as the outside judge of written files, and the levels that it should find in them."""

import numpy as np
import pytest

gdal = pytest.importorskip("osgeo.gdal")
gdal.UseExceptions()


def _levels(bands):
    def at(level, band):
        return (band.GetOverview(level - 1) if level else band).ReadAsArray()

    count = 1 + bands[0].GetOverviewCount()
    return [np.dstack([at(level, band) for band in bands]) for level in range(count)]


def gdal_levels(path):
    """Each level's samples, height x width x bands."""
    dataset = gdal.Open(str(path))
    return _levels([dataset.GetRasterBand(1 + band) for band in range(dataset.RasterCount)])


def gdal_masks(path):
    """Each level's mask: true where it is valid."""
    dataset = gdal.Open(str(path))
    band = dataset.GetRasterBand(1)
    assert band.GetMaskFlags() == gdal.GMF_PER_DATASET
    levels = [band, *map(band.GetOverview, range(band.GetOverviewCount()))]
    return [level.GetMaskBand().ReadAsArray() > 0 for level in levels]


def assert_valid_cog(path):
    from osgeo_utils.samples.validate_cloud_optimized_geotiff import validate

    warnings, errors, _ = validate(str(path), full_check=True)
    assert (warnings, errors) == ([], [])
    assert gdal.Open(str(path)).GetMetadataItem("LAYOUT", "IMAGE_STRUCTURE") == "COG"


def square_sums(values):
    """Of each 2x2 square, or of as much of it as there is."""
    height, width = values.shape[:2]
    padding = [(0, height % 2), (0, width % 2)] + [(0, 0)] * (values.ndim - 2)
    padded = np.pad(values.astype(np.float64), padding)
    return padded[::2, ::2] + padded[1::2, ::2] + padded[::2, 1::2] + padded[1::2, 1::2]


def square_means(samples, weights):
    """NaN where a square has no weight."""
    weights = np.broadcast_to(weights, samples.shape)
    with np.errstate(invalid="ignore"):
        weighted = np.where(weights > 0, samples * weights.astype(np.float64), 0)
        return square_sums(weighted) / square_sums(weights)
