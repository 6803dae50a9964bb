# Evens the light of 16-bit fluorescence, and removes hot pixels and the background's glow.
#   millrace run fluorescence.yaml -i raw='fields/*.tif' -i flat=flat.tif -i dark=dark.tif -o clean/
vars:
  radius: 15    # more than that of the largest object to keep
inputs:
  raw:
  flat:
  dark:
stages:
  - flat_field: {flat: flat, dark: dark}
  - median: 1
  - top_hat: {radius: $radius, shape: disk}
