"""Georeferenced files, made and read by GDAL."""

import numpy as np
import pytest


class MissingModule:
    """Stands in for a missing module, and skips only the tests that use that module."""

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        pytest.skip("GDAL's Python package, osgeo, is not installed", allow_module_level=True)


try:
    from osgeo import gdal, gdal_array, osr
except ModuleNotFoundError:
    gdal = gdal_array = osr = MissingModule()
else:
    gdal.UseExceptions()

NORTH_UP = (500_000, 10, 0, 4_100_000, 0, -10)


def crs(definition):
    reference = osr.SpatialReference()
    reference.SetFromUserInput(definition)
    return reference


def write_raster(path, pixels=None, transform=NORTH_UP, projection="EPSG:32618", edit=None):
    """`pixels` are bands x rows x columns. `edit` may change the dataset before it is saved."""
    if pixels is None:
        pixels = np.arange(40 * 60, dtype=np.uint16).reshape(1, 40, 60)
    dataset = gdal.GetDriverByName("GTiff").CreateCopy(str(path), gdal_array.OpenArray(pixels))
    if transform:
        dataset.SetGeoTransform(transform)
    if projection:
        dataset.SetSpatialRef(crs(projection))
    if edit:
        edit(dataset)


def open_raster(path):
    return gdal.Open(str(path))
