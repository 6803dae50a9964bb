"""ICC profiles of made-up devices, in version 2 of the format."""

import struct

import numpy as np
import tifffile
from skimage import color

ICC_TAG = 34675
D50 = (0.9642, 1.0, 0.8249)
WIDE_PRIMARIES = [(0.6734, 0.2790, -0.0019), (0.1657, 0.6753, 0.0300), (0.1251, 0.0457, 0.7968)]


def embedding(profile):
    """The options that make Picture.write embed the profile."""
    return {"tags": [(ICC_TAG, "B", len(profile), profile)]}


def profile_of(path):
    with tifffile.TiffFile(path) as tiff:
        return tiff.pages.first.tags.valueof(ICC_TAG)


def fixed(*numbers):
    return b"".join(struct.pack(">i", round(number * 65536)) for number in numbers)


def xyz_tag(xyz):
    return b"XYZ \0\0\0\0" + fixed(*xyz)


def gamma_tag(gamma):
    return b"curv" + struct.pack(">IIH2x", 0, 1, round(gamma * 256))


def table_tag(function, inputs, points):
    """`function` maps rows of `inputs` fractions to rows of fractions."""
    grid = np.indices([points] * inputs).reshape(inputs, -1).T / (points - 1)
    table = np.rint(65535 * np.clip(function(grid), 0, 1)).astype(">u2")
    outputs = table.shape[1]
    straight = struct.pack(">HH", 0, 65535)
    head = b"mft2" + struct.pack(">IBBBx", 0, inputs, outputs, points) + fixed(*np.eye(3).ravel())
    tag = head + struct.pack(">HH", 2, 2) + straight * inputs + table.tobytes() + straight * outputs
    return tag + bytes(-len(tag) % 4)


def assemble(spaces, tags):
    """`spaces` are the codes of the device's class, its colours and the connection space."""
    tags = {b"wtpt": xyz_tag(D50), **tags}
    start = 132 + 12 * len(tags)
    index, body = struct.pack(">I", len(tags)), b""
    for name, tag in tags.items():
        index += name + struct.pack(">II", start + len(body), len(tag))
        body += tag
    header = struct.pack(">I4xI12s12x4s28x", start + len(body), 0x02100000, spaces, b"acsp")
    return (header + fixed(*D50)).ljust(128, b"\0") + index + body


def rgb_profile(gamma=2.2):
    """An RGB profile with a gamut far wider than sRGB's."""
    tags = {}
    for letter, primary in zip([b"r", b"g", b"b"], WIDE_PRIMARIES, strict=True):
        tags |= {letter + b"XYZ": xyz_tag(primary), letter + b"TRC": gamma_tag(gamma)}
    return assemble(b"mntrRGB XYZ ", tags)


def grey_profile(gamma):
    return assemble(b"mntrGRAYXYZ ", {b"kTRC": gamma_tag(gamma)})


def cmyk_profile():
    """A CMYK profile whose colorimetric table has a lighter black than its perceptual one."""
    lab_span = np.array([100, 255, 255]) * 65535 / 65280
    lab_start = np.array([0, -128, -128])
    absorbed = np.array([[0.9, 0.35, 0.1], [0.1, 0.9, 0.45], [0.02, 0.08, 0.9]])

    def printing(black):
        def lab_of(inks):
            layers = np.prod(1 - inks[:, :3, np.newaxis] * absorbed, axis=1)
            return (color.rgb2lab(layers * (1 - black * inks[:, 3:])) - lab_start) / lab_span

        return table_tag(lab_of, 4, 7)

    def inks_of(coded):
        lightness, a, b = (coded * lab_span + lab_start).T / 100
        return np.array([0.3 - a, 0.3 + a, 0.3 + b, 1 - lightness]).T

    tags = {b"A2B0": printing(0.9), b"A2B1": printing(0.7), b"B2A0": table_tag(inks_of, 3, 9)}
    return assemble(b"prtrCMYKLab ", tags)
