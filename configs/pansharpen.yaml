# Gives a colour scene the detail of its panchromatic band, and stretches it for display.
#   millrace run pansharpen.yaml -i colour=rgb.tif -i pan=pan.tif -o sharp.tif
inputs:
  colour:
  pan:
stages:
  - pansharpen: pan
  - stretch: {percentiles: [0.5, 99.5], type: uint8}
