"""Reads written files with GDAL, and computes the levels that GDAL should find in them."""

import numpy as np
import pytest
from scipy import sparse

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


def overlaps(side, centre_bonus=1):
    """A matrix of what each pixel along a side counts for in each pixel of the next level.

    That is their overlap, with a bonus for the middle one of three that centres the weights.
    """
    count = (side + 1) // 2
    edges, old = np.arange(count + 1) * side, np.arange(side + 1) * count
    shared = np.minimum(edges[1:, None], old[1:]) - np.maximum(edges[:-1, None], old[:-1])
    shared = np.maximum(shared, 0)
    return shared + centre_bonus * (side % 2) * (shared == count)


def square_sums(values, centre_bonus=1):
    """The weighted sum of the samples that each pixel of the next level overlaps."""
    sums = values.astype(np.float64)
    for side in values.shape[:2]:
        rows = sparse.csr_matrix(overlaps(side, centre_bonus)) @ sums.reshape(side, -1)
        sums = rows.reshape(-1, *sums.shape[1:]).swapaxes(0, 1)
    return sums


def level_drift(path):
    """How far any level lies from where GDAL draws it. The image's bands must hold x and y."""
    full, *levels = gdal_levels(path)
    drifts = []
    for level in levels:
        for band, axis in ((0, 1), (1, 0)):
            centres = (
                (np.indices(level.shape[:2])[axis] + 0.5) * full.shape[axis] / level.shape[axis]
            )
            drifts.append(np.abs(level[..., band] - centres).max())
    return max(drifts)


def square_means(samples, weights):
    """The weighted mean under each pixel of the next level, or NaN where it has no weight."""
    weights = np.broadcast_to(weights, samples.shape)
    with np.errstate(invalid="ignore"):
        weighted = np.where(weights > 0, samples * weights.astype(np.float64), 0)
        return square_sums(weighted) / square_sums(weights)
