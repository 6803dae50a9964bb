# Sharpens and downsizes a large picture, into a pyramid for a viewer.
#   millrace run pyramid.yaml -i large.tif -o pyramid.tif --set scale=0.25
vars: {scale: 0.5}
stages:
  - unsharp: {sigma: 2.5, amount: 1.5}
  - resize: $scale
output: {layout: pyramid, tile: 256}
