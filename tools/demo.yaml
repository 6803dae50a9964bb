# The picture of tools/demo: a spiral at the edge of the Mandelbrot set. Each band is a wave over
# the number of steps, and the set itself is black.
stages:
  - mandelbrot: {width: 12288, height: 8192, center: [-0.7453, 0.1127], span: 0.03, iterations: 300}
    as: steps
  - expr:
      white: 255
      formula:
        - where(steps < 300, 128 + 120 * sin(sqrt(steps) * 0.9), 0)
        - where(steps < 300, 128 + 120 * sin(sqrt(steps) * 0.9 + 0.9), 0)
        - where(steps < 300, 128 + 120 * sin(sqrt(steps) * 0.9 + 2), 0)
output: {type: uint8}
