# Cleans up a scan.
#   millrace run enhance.yaml -i scan.tif -o clean.tif
stages:
  - median: {radius: 1}               # removes specks before sharpening would stress them
  - unsharp: {sigma: 3, amount: 0.8}
  - gamma: 1.1                        # lifts the middle tones a little
