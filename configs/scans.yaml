# Makes clean pages of one bit from scans with shadows and stains.
#   millrace run scans.yaml -i 'scans/*.png' -o 'clean/{stem}.tif'
stages:
  - colorspace: gray
  - sauvola: {radius: 15, k: 0.2}    # the radius is about the height of a letter
output: {compression: g4}
