input: in.pgm
stages: [stretch]
output: {path: out.tif, tile: 16, layout: cog}
