# Finds the nuclei of an immunohistochemistry slide, and measures the stains in each.
#   millrace run nuclei.yaml -i slide.svs
stages:
  - separate_stains: hdx
    as: stains
  - bands: 0                          # haematoxylin
  - gaussian_blur: 1
  - threshold: otsu
  - sieve: 10                         # removes specks
  - fill_holes
  - watershed: {min_distance: 4}      # about the radius of a nucleus, in pixels
outputs:
  - "{dir}/{stem}_nuclei.ome.tif"
  - {path: "{dir}/{stem}_nuclei.csv", intensity: stains}
  - "{dir}/{stem}_nuclei.geojson"
