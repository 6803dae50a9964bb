# The vegetation index from two band files, as a cloud-optimised GeoTIFF.
#   millrace run ndvi.yaml -i red=B04.tif -i nir=B08.tif -o ndvi.tif
inputs:
  red:
  nir:
stages:
  - expr: (nir - red) / (nir + red)
output: {layout: cog}
