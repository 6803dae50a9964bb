# The diffuse reflectance of each pixel's tissue, by Monte Carlo photon transport. The input's
# values are rows of the table.
#   millrace run photons.yaml -i classes.tif -o reflectance.tif --set photons=1000
vars:
  photons: 200    # for each pixel
  tissues: photons-tissues.txt
stages:
  - kernel:
      source: photons.cl
      bands: 1
      params: {photons: $photons}
      tables: {tissues: $tissues}
