# Shaded colour relief of a model of heights. Its holes become clear.
#   millrace run relief.yaml -i dem.tif -o relief.tif --set heights=[0,3000]
vars:
  heights: [0, 2000]    # those of the first and the last stop
stages:
  - hillshade: {z_factor: 1.5}
    as: shade
  - colormap:
      range: $heights
      stops:
        - [0, 110, 170, 110]
        - [3, 225, 225, 150]
        - [6, 200, 150, 105]
        - [8, 185, 170, 165]
        - [10, 255, 255, 255]
    from: input
  - blend: {with: shade, mode: multiply, opacity: 0.8}
