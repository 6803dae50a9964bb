# Removes noise whose standard deviation is known.
#   millrace run sparse.yaml -i noisy.tif -o clean.tif --set noise=12
vars: {noise: 25}
stages:
  - sparse_denoise: $noise
