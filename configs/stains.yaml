# Splits a slide into haematoxylin, DAB and what is left, as the channels of an OME pyramid.
#   millrace run stains.yaml -i slide.svs -o stains.ome.tif
stages:
  - separate_stains: hdx
  - rescale: {type: uint16, in_range: [0, 2]}    # optical density
output: {layout: ome}
