"""Arrays in and out, slices and operators."""

import gc
import itertools
import pickle
import weakref

import numpy as np
import pytest
import tifffile

import millrace as mr
from helpers import MIB, Recording, assert_same, capped
from pictures import noise
from tolerances import LAST_BITS, assert_close

TYPES = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64"]


def unaligned(samples):
    records = np.zeros(samples.shape, [("gap", "u1"), ("value", samples.dtype)])
    records["value"] = samples
    return records["value"]


VIEWS = {
    "plain": lambda a: a,
    "fortran": np.asfortranarray,
    "reversed": lambda a: a[::-1, ::-1, ::-1],
    "upside down": lambda a: a[::-1],
    "stepped": lambda a: a[1::2, ::3],
    "one band": lambda a: a[..., 1],
    "broadcast": lambda a: np.broadcast_to(a[:1], a.shape),
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": unaligned,
}


@pytest.mark.parametrize("sample_type", TYPES)
def test_any_strides_and_byte_order(sample_type):
    for view in VIEWS.values():
        samples = view(noise(600, 9, 3, sample_type))
        assert_same(mr.asarray(samples), samples.astype(sample_type))
        if samples.flags.writeable:
            out = view(np.zeros((9, 600, 3), sample_type))
            assert mr.asarray(samples).numpy(out) is out
            assert_same(out, samples)


def test_a_memmap_is_read_and_written_in_place():
    samples = np.memmap("in.raw", ">u2", "w+", shape=(3000, 4000))
    image = mr.asarray(samples)
    samples[:] = noise(4000, 3000, 1, "uint16")[..., 0]
    out = np.memmap("out.raw", "<u2", "w+", shape=samples.shape)
    with capped(4):
        image.numpy(out)
        assert image.save("out.tif", compression="none")["memory"]["host_peak_bytes"] <= 4 * MIB
    assert np.array_equal(out, samples)


def test_an_image_keeps_its_array_alive_and_no_longer():
    samples = noise().copy()
    alive = weakref.ref(samples)
    image = mr.asarray(samples)
    del samples
    gc.collect()
    assert_same(image, noise())
    del image
    assert alive() is None


def test_types_that_the_engine_lacks_are_converted():
    values = np.arange(-6, 6).reshape(3, 4)
    assert_same(mr.asarray(values), values.astype(np.int32))
    assert_same(mr.asarray(values.tolist()), values.astype(np.int32))
    assert_same(mr.asarray(values > 0), (values > 0).astype(np.uint8))
    assert_same(mr.asarray(values.astype(np.float16)), values.astype(np.float32))
    with pytest.raises(mr.RunError, match="int32 cannot hold"):
        mr.asarray(values << 31).numpy()


@pytest.mark.parametrize("values", [[[1, 2, 3]], [[1, 2, 255]], [[1.5, 2, 3]]])
def test_masked_samples_are_missing(values):
    """A byte's fill value is 255, unless a valid sample has that value."""
    sample_type = np.float32 if 1.5 in values[0] else np.uint8
    image = mr.asarray(np.ma.array(values, sample_type, mask=[[0, 1, 0]]))
    assert_same(image + 1, np.float32([[values[0][0] + 1, np.nan, values[0][2] + 1]]))


@pytest.mark.parametrize("wrap", [np.asarray, Recording])
@pytest.mark.parametrize("axes", ["TZYXC", "CZTXY", "ZYX", "CYX", "YXT"])
def test_axes_in_any_order(axes, wrap):
    sizes = {"T": 2, "Z": 3, "Y": 5, "X": 7, "C": 4}
    shape = [sizes[name] for name in axes]
    samples = np.arange(np.prod(shape), dtype=np.uint16).reshape(shape)
    image = mr.asarray(wrap(samples), axes)
    assert image.axes == "".join(name for name in "TZYXC" if name in axes)
    assert_same(image, samples.transpose([axes.index(name) for name in image.axes]))


def test_a_stack_keeps_its_axes_in_a_file():
    samples = noise(7, 5 * 6, 1, "uint16").reshape(2, 3, 5, 7)
    mr.asarray(samples, "TZYX").save("stack.ome.tif")
    with tifffile.TiffFile("stack.ome.tif") as tiff:
        assert tiff.series[0].axes == "TZYX"
    stack = mr.open("stack.ome.tif")
    assert stack.axes == "TZYX"
    stack[1, 1:].save("part.ome.tif")
    assert_same(tifffile.imread("part.ome.tif"), samples[1, 1:])


def test_zarr_hdf5_and_dask_arrays():
    zarr, h5py, da = map(pytest.importorskip, ["zarr", "h5py", "dask.array"])
    samples = noise(700, 600, 3, "uint16")
    stored = zarr.create_array("a.zarr", data=samples, chunks=(100, 300, 1))
    with h5py.File("a.h5", "w") as file:
        dataset = file.create_dataset("a", data=samples.astype(">u2"), chunks=(64, 64, 3))
        for array in (stored, dataset, da.from_array(samples, (333, 200, 2))):
            assert_same(mr.asarray(array)[10:, :650], samples[10:, :650])


def test_only_the_chunks_of_a_region_are_read_and_each_once():
    array = Recording(noise(3000, 3000, 1)[..., 0], chunks=(600, 700))
    assert_same(mr.asarray(array)[700:1300, 100:200], array.samples[700:1300, 100:200])
    assert sorted(key[0].start for key in array.keys) == [600, 1200]
    assert array.samples_read == 2 * 600 * 700


@pytest.mark.parametrize("failure", [KeyError("no chunk"), SystemExit(3)])
def test_an_arrays_own_exception_passes_through(failure):
    class Failing(Recording):
        def __getitem__(self, key):
            if key[0].start > 0:
                raise failure
            return self.samples[key]

    with pytest.raises(type(failure)) as caught:
        mr.asarray(Failing(noise(600, 2000))).save("out.tif")
    assert caught.value is failure


SLICES = [np.s_[:], np.s_[3:-4], np.s_[-2:99], np.s_[::2], np.s_[1::3], np.s_[::-1], np.s_[-2:1:-4]]


def test_slices_are_numpys():
    samples = noise(23, 17)
    image = mr.asarray(samples)
    for key in [*itertools.product(SLICES, SLICES), np.s_[::16, 5::40], np.s_[4], np.s_[:, -1]]:
        assert_same(image[key], samples[key])
    for key in [np.s_[..., 1], np.s_[..., ::-1], np.s_[2:, :, [2, 0]], np.s_[1, 2], np.s_[1, 2, 0]]:
        assert_same(image[key], samples[key])


@pytest.mark.parametrize("key", [np.s_[5:5], np.s_[17], np.s_[0, 0, 0, 0], np.s_[[1]], None, True])
def test_other_indices_are_refused(key):
    with pytest.raises(IndexError):
        mr.asarray(noise(23, 17))[key]


def test_slices_of_stacks_pass_through_stages():
    stack = noise(7, 5 * 12, 1).reshape(3, 4, 5, 7)
    by_depth, flat = stack[0] // 2, stack[1, 1]
    image = mr.asarray(stack, "TZYX") + mr.asarray(by_depth, "ZYX") - flat
    expected = stack + np.float32(by_depth) - flat
    for key in [np.s_[1], np.s_[:, 2], np.s_[1:2, 1:3], np.s_[-1, -1, 1:], np.s_[:, :, 2, 3]]:
        assert_same(image[key], expected[key])
    assert_same(image[1:, 1:][1, 1:][0], expected[2, 2])
    assert_same(mr.asarray(stack[:1, 0], "ZYX")[0], stack[0, 0])


def test_a_region_of_a_stretch_is_that_of_the_whole():
    stretched = mr.asarray(noise(bands=1) // 2).stretch()
    assert_same(stretched[10:20, 30:], stretched.numpy()[10:20, 30:])


def test_operators_become_one_formula():
    a, b = (noise(bands=1, sample_type="uint16", seed=seed)[..., 0] for seed in (1, 2))
    red, nir = mr.asarray(a), mr.asarray(b)
    ndvi = mr.where((red > 100) & ~(nir == 7), (nir - red) / (nir + red), np.nan)
    assert ndvi.to_job().count("expr") == 1
    expected = np.where((a > 100) & (b != 7), (b - np.float32(a)) / (b + np.float32(a)), np.nan)
    assert_close(ndvi, expected, LAST_BITS)


def test_each_operator_is_numpys():
    a, b = (np.int32(noise(bands=1, seed=seed)[..., 0]) for seed in (1, 2))

    def terms(a, b):
        return [
            *(2 - a, -a, +a, abs(a - b), a * -3, a / 4, 512 / 2 ** (a % 4 // 3), a**2),
            *((a - b) // 7, 300 // (a + 1), (a - b) % 5, -9 % (b + 1), a & b, 5 | a, a ^ 9),
            *(a << 2, a >> 3, a < b, a <= 99, 99 < a, a >= b, a != b, (a < 9) ^ (b > 99)),  # noqa: SIM300
            *(np.float32(2) * a, np.maximum(a, 99), np.floor(a / 8), np.logical_or(a > 99, b > 99)),
        ]

    actual = mr.stack(terms(mr.asarray(np.uint8(a)), mr.asarray(np.uint8(b)))).numpy()
    assert_same(actual, np.dstack(terms(a, b)).astype(actual.dtype))
    for samples in (np.uint8(a), np.int16(a), np.uint32(a)):
        np.testing.assert_array_equal((~mr.asarray(samples)).numpy(), ~samples)


def test_arrays_and_numbers_for_each_band_are_operands():
    samples = noise()
    image = mr.asarray(samples)
    assert_same(samples - image * [1, 2, 0.5], samples - samples * np.float32([1, 2, 0.5]))
    with pytest.raises(mr.JobError, match="one for each band"):
        image * [1, 2]
    with pytest.raises(TypeError):
        image + "1"
    with pytest.raises(TypeError, match="truth"):
        bool(image > 0)
    assert np.add.reduce(image, axis=None) == samples.sum()


def test_a_formula_that_doubles_stays_small():
    image = mr.asarray(noise())
    for _ in range(100):
        image = (image + image) / 2
    assert len(image.to_job()) < 20_000
    assert image.shape == noise().shape


def test_conditions_stay_logical_through_arrays_and_slices():
    samples = noise(bands=1)[..., 0]
    image, mask = mr.asarray(samples), samples > 99
    for condition in (mr.asarray(mask), (image > 99) & mask, (image > 99)[::-1][::-1]):
        assert_same(mr.where(~condition, image, 0), np.float32(np.where(~mask, samples, 0)))


def test_an_arrays_axes_line_up_with_the_images():
    cube = noise(3, 3, 3)
    assert_same(mr.asarray(cube, "ZYX") - cube // 2, np.float32(cube - cube // 2))
    least = cube.min(axis=(0, 1), keepdims=True)
    assert_same(mr.asarray(cube) - least, np.float32(cube - least))


def test_a_memmap_is_pickled_as_its_file():
    samples = np.lib.format.open_memmap("a.npy", "w+", np.uint16, (500, 400))
    samples[:] = noise(400, 500, 1, "uint16")[..., 0]
    pickled = pickle.dumps(mr.asarray(samples[300:9:-2, 7:]))
    assert len(pickled) < 2000
    assert_same(pickle.loads(pickled), samples[300:9:-2, 7:])
