"""The benchmark's inputs, and that its checks tell right outputs from wrong ones."""

import numpy as np
import PIL.Image
import pytest
import tifffile
from scipy import ndimage

from benchmark import checking
from benchmark.checking import Level, Output, Photo, check_all, check_photos
from benchmark.inputs import write_jpeg, write_tiled
from benchmark.windows import Window, open_tiled
from benchmark.workloads import WORKLOADS
from gdal_oracle import square_means
from harness import reference
from pictures import Picture, noise


@pytest.mark.parametrize("kind", ["rgb", "rgb-deflate", "rgba"])
def test_an_input_is_the_picture_mirrored(tmp_path, kind):
    samples = noise(300, 200)
    PIL.Image.fromarray(samples).save(tmp_path / "picture.png")
    write_tiled(tmp_path / "picture.png", kind, (1100, 700), tmp_path / "in.tif")
    made = tifffile.imread(tmp_path / "in.tif")
    assert made.shape[2] == (4 if kind == "rgba" else 3)
    assert np.array_equal(made[..., :3], np.pad(samples, [(0, 500), (0, 800), (0, 0)], "symmetric"))


@pytest.mark.parametrize("name", WORKLOADS)
def test_windows_equal_the_whole_image(tmp_path, name):
    Picture(noise(330, 310)).write(tmp_path / "in.tif", tile=(64, 48))
    result = WORKLOADS[name].reference(open_tiled(tmp_path / "in.tif"))
    everything = Window(0, 0, result.width, result.height)
    whole = result.read(everything)
    for window in result.windows(100):
        assert np.array_equal(result.read(window).pixels, window.cut_from(whole, everything).pixels)


def test_one_wrong_sample_is_found(tmp_path):
    picture = Picture(noise(1100, 40))
    output = Output("denoise", tmp_path / "in.tif", tmp_path / "out.tif")
    picture.write(output.source, tile=(64, 64))
    samples = reference(picture.image, {"median": 4}).pixels.astype(np.uint8)
    samples[-1, -1, -1] += 2
    Picture(samples).write(output.path, tile=(64, 64))
    assert "window at 1024,0: 1 of" in check_all(output, checking.within_tolerance)


@pytest.mark.parametrize("error", [0, 2])
def test_a_level_must_be_the_means_where_viewers_draw_them(tmp_path, error):
    path = tmp_path / "levels.tif"
    full = noise(2101, 38) // 2
    level = np.rint(square_means(full, np.ones(1))).astype(np.uint8)
    level[-1, -1, -1] += error
    for page in (full, level):
        tifffile.imwrite(path, page, tile=(16, 16), append=True, metadata=None)
    assert (check_all(Level(path, path, 1), checking.nearest_whole) is None) == (error == 0)


@pytest.mark.parametrize(("amount", "is_right"), [(0.8, True), (0.6, False)])
def test_jpeg_does_not_hide_other_sharpening(tmp_path, amount, is_right):
    photo = Photo(tmp_path / "in.jpg", tmp_path / "out.jpg")
    write_jpeg(ndimage.uniform_filter(noise(200, 150), (3, 3, 1)), photo.source)
    stages = [{"median": 1}, {"unsharp": {"sigma": 3, "amount": amount}}, {"gamma": 1.1}]
    result = reference(Picture(np.asarray(PIL.Image.open(photo.source))).image, *stages)
    write_jpeg(result.rounded().astype(np.uint8), photo.path)
    assert (check_photos([photo], checking.within_jpeg_loss) is None) == is_right
