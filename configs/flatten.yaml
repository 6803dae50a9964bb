# Removes shadows and vignetting by dividing the image by a heavily blurred copy of itself.
#   millrace run flatten.yaml -i page.tif -o even.tif
stages:
  - gaussian_blur: 25
    as: background
  - expr: input / (background + 1) * 200    # plain paper becomes about 200
output: {type: uint8, compression: none}
