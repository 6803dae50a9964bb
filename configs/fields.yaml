# The statistics of the vegetation index in each field, as a table and as a layer for QGIS.
#   millrace run fields.yaml -i red=B04.tif -i nir=B08.tif --set fields=$PWD/fields.gpkg
vars:
  fields:
inputs:
  red:
  nir:
stages:
  - expr: (nir - red) / (nir + red)
    as: ndvi
  - rasterize: $fields
outputs:
  - {path: "{dir}/ndvi_by_field.csv", intensity: ndvi}
  - {path: "{dir}/ndvi_by_field.geojson", intensity: ndvi}
