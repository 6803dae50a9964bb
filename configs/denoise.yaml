# Removes heavy speckle, and keeps edges, with the median of each 9x9 square.
#   millrace run denoise.yaml -i noisy.tif -o smooth.tif
stages:
  - median: 4
output: {compression: none}
