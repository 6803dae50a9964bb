"""The language of `expr`, each formula against the same thing in NumPy."""

import re

import numpy as np
import pytest

from harness import WRONG_JOB, assert_all_match, assert_matches
from pictures import Picture, noise, row, with_holes
from reference.image import Image, Tolerance
from tolerances import FLOAT_ROUNDING, assert_close

WIDTH, HEIGHT = 37, 11
SAMPLES = noise(WIDTH, HEIGHT, 1, "int8")
SAMPLES[0, :3, 0] = [0, 5, -5]
V = SAMPLES.astype(np.float64)
Y, X, _ = np.indices(V.shape)

FORMULAS = {
    "arithmetic": {
        "v + 3 * x - y / 4": V + 3 * X - Y / 4,
        "(v + 3) * (x - y)": (V + 3) * (X - Y),
        "v - 3 - 4": V - 7,
        "v / 2 / 4": V / 8,
        "-v ** 2": -(V**2),
        "v ** 3": V**3,
        "(x + 1) ** -0.5": (X + 1) ** -0.5,
        "2 ** 3 ** 2": 512,
        "v % 7": V % 7,
        "v % -7": V % -7,
        "- -v": V,
        "1.5e2 + .5 + 25E-2": 150.75,
        "width * 100 + height": WIDTH * 100 + HEIGHT,
        "pi": np.pi,
    },
    "logic": {
        "v < 5": V < 5,
        "v <= 5": V <= 5,
        "v > 5": V > 5,
        "v >= 5": V >= 5,
        "v == 5": V == 5,
        "v != 5": V != 5,
        "v > 0 and x > 9": (V > 0) & (X > 9),
        "v > 0 or x > 9 and y > 5": (V > 0) | ((X > 9) & (Y > 5)),
        "not v > 5": V <= 5,
        "not v": V == 0,
        "v + 1 > x * 2": V + 1 > X * 2,
        "where(v, x, -y)": np.where(V != 0, X, -Y),
    },
    "functions": {
        "min(v, x)": np.minimum(V, X),
        "max(v, x)": np.maximum(V, X),
        "clamp(v, -10, y)": np.clip(V, -10, Y),
        "abs(v)": np.abs(V),
        "floor(v / 4)": np.floor(V / 4),
        "ceil(v / 4)": np.ceil(V / 4),
        "round(v / 2)": np.rint(V / 2),
        "sqrt(x)": np.sqrt(X),
        "exp(v / 50)": np.exp(V / 50),
        "log(x + 1)": np.log(X + 1),
        "log10(x + 1)": np.log10(X + 1),
        "sin(v)": np.sin(V),
        "cos(v)": np.cos(V),
        "tan(v / 100)": np.tan(V / 100),
        "atan2(v, x - 9.5)": np.arctan2(V, X - 9.5),
    },
}


def tolerance_of(formula):
    """Arithmetic on these small numbers is exact. Powers and the other built-in functions vary."""
    is_inexact = re.search(r"\*\* [^0]|sqrt|exp|log|sin|cos|tan", formula)
    return FLOAT_ROUNDING if is_inexact else None


def check_formulas(millrace, picture, formulas, *flags):
    """Runs the formulas as the bands of one result, and holds each to its own range."""
    bands = millrace.chain(picture, [{"expr": list(formulas)}], *flags).samples
    shape = (*picture.samples.shape[:2], 1)
    assert bands.shape[2] == len(formulas)
    assert_all_match(
        (
            (
                text,
                Picture(bands[..., [band]]),
                Image.of(np.zeros(shape) + value).with_type("float32"),
            )
            for band, (text, value) in enumerate(formulas.items())
        ),
        within=tolerance_of,
    )


@pytest.mark.parametrize("group", FORMULAS)
def test_formulas(millrace, group):
    check_formulas(millrace, Picture(SAMPLES), FORMULAS[group])


INTEGER_FORMULAS = [
    "v // 7",
    "v // -7",
    "v & 0xF0F0F0F1",
    "v | 0b101",
    "v ^ x",
    "~v",
    "v << 9",
    "v >> x",
    "v >> 99",
    "bit(v, x)",
    "v | 8 ^ v >> 1 & 1 << 2 + 1",
    "v & 3 == 1",
    "-v // 4 * 3 % 5",
    "v in [4, 5, 16777217, -x]",
    "v + 1 not in (6, 1,) and x > 1",
    "not v in []",
]


@pytest.mark.parametrize("sample_type", ["int8", "uint16", "int32", "uint32"])
def test_integer_operators_are_pythons(millrace, sample_type):
    samples = noise(WIDTH, 2, 1, sample_type)
    limits = np.iinfo(sample_type)
    samples[0, :6, 0] = np.clip([limits.min, limits.max, 4, 5, 2**24, 2**24 + 1], None, limits.max)
    result = millrace.chain(Picture(samples), [{"expr": INTEGER_FORMULAS}]).samples
    for (y, x, _), v in np.ndenumerate(samples):
        names = {"v": int(v), "x": x, "bit": lambda value, number: value >> number & 1}
        assert result[y, x].tolist() == [eval(text, names) for text in INTEGER_FORMULAS]


def test_only_integers_beyond_24_bits_need_float64(millrace):
    picture = Picture(noise(bands=1, sample_type="uint16"))
    result = millrace.chain(picture, [{"expr": "v & (1 << 3) | bit(v, 15)"}]).samples
    assert result.dtype == "float32"
    assert np.array_equal(result, picture.samples & 8 | picture.samples >> 15)
    flags = millrace.chain(picture, [{"expr": "(v * v > 9) & (v > 0)"}]).samples
    assert flags.dtype == "float32"
    joined = millrace.chain(picture, [{"expr": "(v << 8) + v + 65535"}]).samples
    assert np.array_equal(joined, 257 * picture.image.pixels + 65535)


@pytest.mark.parametrize("is_list", [False, True])
def test_a_long_formula_is_interpreted_by_a_small_program(millrace, is_list):
    picture = with_holes(noise(WIDTH, HEIGHT, 2), 7)
    v = picture.image.pixels
    text = " + ".join(f"sin(v + {index * index})" for index in range(2000))
    text += " + where(0 < x < 9, band, max(v[1], y, 99) ** 2 / 512)"
    expected = sum(np.sin(v + index * index) for index in range(2000))
    expected += np.where((X > 0) & (X < 9), [0, 1], np.maximum(v[..., [1]], 99) ** 2 / 512)
    stages = [{"expr": [text, text] if is_list else text}]
    result = millrace.chain(picture, stages)
    assert_matches(
        result, picture.image.with_pixels(expected).with_type("float32"), within=FLOAT_ROUNDING
    )
    in_chunks = millrace.chain(picture, stages, "--chunk", "16x16", tile=16)
    assert in_chunks.samples.tobytes() == result.samples.tobytes()


def test_x_and_y_are_places_in_the_whole_image(millrace):
    picture = Picture(noise(700, 600, 1))
    y, x, _ = np.indices(picture.samples.shape)
    check_formulas(millrace, picture, {"x": x, "y": y}, "--chunk", "128x128")


def test_nodata_in_formulas(millrace):
    nan, inf = np.nan, np.inf
    formulas = {
        "v * 0": [nan, 0, 0],
        "v ** 0": [nan, 1, 1],
        "v / v": [nan, nan, 1],
        "1 / v": [nan, inf, 0.25],
        "v > 1": [nan, 0, 1],
        "v != 0": [nan, 0, 1],
        "not v": [nan, 1, 0],
        "v and 1": [nan, 0, 1],
        "v or 0": [nan, 0, 1],
        "min(v, 2)": [nan, 0, 2],
        "max(2, v)": [nan, 2, 4],
        "clamp(v, 1, 2)": [nan, 1, 2],
        "valid(v)": [0, 1, 1],
        "valid(nodata)": [0, 0, 0],
        "where(valid(v), v, -1)": [-1, 0, 4],
        "where(v > 1, 7, nodata)": [nan, nan, 7],
        "where(v, 1, 2)": [nan, 2, 1],
        "x": [0, 1, 2],
        "8 // v": [nan, nan, 2],
        "v / 8 & 1": [nan, 0, nan],
        "8 >> v - 1": [nan, nan, 1],
        "v in [4]": [nan, 0, 1],
    }
    expected = {text: row(values, "float64") for text, values in formulas.items()}
    check_formulas(millrace, Picture(row([9, 0, 4], "uint8"), nodata=9), expected)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_an_extreme_sample_does_not_spoil_its_neighbours(millrace, precision):
    limits = np.finfo(precision)
    extremes = [np.nan, np.inf, -np.inf, limits.max, 1e9, limits.tiny, limits.tiny / 999, 0, -2]
    samples = np.random.default_rng(1).choice([1e-9, 0.001, 0.7, 1.3], (len(extremes), 40, 1))
    samples[:, 5, 0] = extremes
    functions = {
        "v ** 2.4": lambda v: v**2.4,
        "v % 0.375": lambda v: v % 0.375,
        "0.375 % v": lambda v: 0.375 % v,
        "atan2(v, 2)": lambda v: np.arctan2(v, 2),
        **{f"{name}(v)": getattr(np, name) for name in ("sin", "cos", "tan", "exp", "log")},
    }
    picture = Picture(samples.astype(precision))
    result = millrace.chain(picture, [{"expr": list(functions)}], "--precision", precision)
    ordinary = np.delete(picture.samples[..., 0], 5, axis=1).astype(np.float64)
    for band, (text, function) in enumerate(functions.items()):
        actual = np.delete(result.samples[..., band], 5, axis=1)
        within = Tolerance(
            "Each device rounds its built-in functions in its own way.", relative=1e-4
        )
        assert_close(actual, function(ordinary), within, text)


def test_bands(millrace):
    picture = Picture(noise())
    v = picture.image.pixels
    formulas = {
        "v * 2 + band": v * 2 + np.arange(3),
        "v[2] - input[0]": v[..., [2]] - v[..., [0]],
        "v - v[1]": v - v[..., [1]],
    }
    results = millrace.branches(picture, [{"expr": text} for text in formulas])
    expected = [Image.of(pixels).with_type("float32") for pixels in formulas.values()]
    assert_all_match(zip(formulas, results, expected, strict=True))


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("v +", ["column 4", "its end"]),
        ("(v + 1", [")"]),
        ("v 2", ["2"]),
        ("backgruond + 1", ["backgruond", "input"]),
        ("sine(v)", ["sine", "sin"]),
        ("clamp(v, 1)", ["clamp", "3"]),
        ("v[3]", ["band", "3"]),
        ("v && 2", ["column 4", "&"]),
        ("v in 4", ["["]),
        ("v not 4", ["in"]),
        ("0x1ffffffff", ["32 bits"]),
        pytest.param("v" + "+v" * 50_000, ["100000 terms"], id="long"),
        pytest.param(["v" + "+v" * 4000] * 13, ["100000 terms in all"], id="many"),
        ("v; } kernel void other() {", [";"]),
        ("", ["formula"]),
        pytest.param("(" * 50_000 + "v" + ")" * 50_000, ["formula"], id="deep"),
    ],
)
def test_a_wrong_formula_is_refused_with_its_place(millrace, formula, words):
    millrace.write(Picture(noise()))
    millrace.refuse([millrace.job([{"expr": formula}])], WRONG_JOB, "job.yaml:", *words)
