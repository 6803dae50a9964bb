# Trims the border, reduces the image by a tenth, and restores the crispness that this costs.
#   millrace run shrink.yaml -i photo.tif -o smaller.tif
stages:
  - crop: {margin: 100}
  - resize: {scale: 0.9, filter: linear}
  - convolve:
      mask:                           # is divided by its sum, 8
        - [-1, -1, -1]
        - [-1, 16, -1]
        - [-1, -1, -1]
output: {compression: none}
