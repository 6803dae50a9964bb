# Turns sRGB into linear light as float32. An 8-bit image becomes four times as large.
#   millrace run widen.yaml -i photo.tif -o linear.tif
stages:
  - linearize
output: {compression: none}
