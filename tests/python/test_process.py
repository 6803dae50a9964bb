"""How the package behaves in a process: threads, signals, forks, exits, leaks and compiles."""

import importlib
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import millrace as mr
from harness import DEVICE, HANG_S, names_in
from helpers import MIB, assert_same, capped, enhance, script_output, start_script
from pictures import noise

ENDLESS = "mr.asarray(np.broadcast_to(np.uint8(7), (10**6, 10**6, 3))).median(1)"


def test_threads_share_an_engine_and_its_caps():
    inputs = [noise(700, 500, seed=seed) for seed in range(8)]
    expected = [enhance(mr.asarray(samples)).numpy() for samples in inputs]

    def work(index):
        return enhance(mr.asarray(inputs[index])).save(f"{index}.tif")["memory"]

    with capped(8), ThreadPoolExecutor(4) as pool:
        assert {memory["device_budget_bytes"] for memory in pool.map(work, range(8))} == {8 * MIB}
    for index, samples in enumerate(expected):
        assert_same(mr.open(f"{index}.tif"), samples)


def test_another_threads_engine_is_its_own():
    entered, done = threading.Event(), threading.Event()

    def hold():
        with mr.Engine(device_memory=1):
            entered.set()
            done.wait(HANG_S)

    holder = threading.Thread(target=hold)
    holder.start()
    entered.wait(HANG_S)
    try:
        assert_same(mr.asarray(noise()), noise())
    finally:
        done.set()
        holder.join()


def test_python_goes_on_during_a_run_and_may_exit_in_its_middle():
    script = f"""
        import os, threading, time
        threading.Thread(target={ENDLESS}.save, args=["out.tif"], daemon=True).start()
        patches = {ENDLESS}[:, :2000].tiles(64)
        print(next(patches)[2].min())
        """
    assert script_output(script) == "7\n"
    assert names_in(Path()) == []


@pytest.mark.parametrize("chain", ["", ".map_tiles(np.copy)"])
def test_ctrl_c_stops_a_run_and_leaves_the_older_file(chain):
    """The bar shows that the run is under way."""
    Path("out.tif").write_text("older")
    script = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with mr.Engine(device={DEVICE!r}, progress=True):
            try:
                {ENDLESS}{chain}.save("out.tif")
            except KeyboardInterrupt:
                print("stopped", mr.asarray(np.ones((2, 2), "u1")).numpy().sum())
        """
    with start_script(script) as process:
        try:
            shown = ""
            while "Mpx/s" not in shown:
                shown += (character := process.stderr.read(1))
                assert character, shown
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=HANG_S)[0] == "stopped 4\n"
        finally:
            process.kill()
    assert "millrace:" in shown
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out.tif", "older")]


def test_a_forked_child_works_until_the_parent_has_run_and_then_gets_an_error():
    Image.fromarray(noise()).save("in.webp", lossless=True)
    script = """
        import os, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        image = mr.open("in.webp")

        def in_child():
            if os.fork() == 0:
                try:
                    print(image.numpy().shape, flush=True)
                except mr.RunError as error:
                    print(error, flush=True)
                sys.exit()
            assert os.wait()[1] == 0

        in_child()
        patches = image.tiles(8)
        next(patches)
        in_child()
        print(len(list(patches)))
        """
    before, after, rest = script_output(script).splitlines()
    assert before == "(45, 67, 3)"
    assert "forked" in after
    assert "spawn" in after
    assert rest == "53"


def test_an_array_that_is_dropped_in_mid_run_is_still_read():
    holder = [noise(2000, 2000).copy()]
    holder.append(mr.asarray(holder[0]).tiles(100))
    del holder[0]
    for x, y, patch in holder.pop():
        np.full((2000, 2000, 3), 1, np.uint8)
        if x == y == 1900:
            assert_same(patch, noise(2000, 2000)[1900:, 1900:])


def test_ten_thousand_calls_leak_nothing():
    script = """
        import gc, os
        samples = np.ones((45, 67, 3), "u1")
        mr.asarray(samples).save("in.tif")

        def fail(tile):
            raise ZeroDivisionError

        calls = [
            lambda n: mr.asarray(samples).median(1).unsharp(3).gamma(1 + n / 1e5).numpy(),
            lambda n: mr.open("in.tif").save("out.tif", sync=False),
            lambda n: mr.asarray(samples).map_tiles(np.copy, 32).numpy(),
            lambda n: mr.asarray(samples).map_tiles(fail, 32).save("out.tif"),
            lambda n: next(mr.asarray(samples).tiles(8)),
            lambda n: mr.asarray(np.int64(samples)).numpy(),
            lambda n: mr.asarray(samples).gamma(-n),
            lambda n: (mr.asarray(samples) * n).shape,
        ]

        def use(count):
            for n in range(count):
                try:
                    calls[n % len(calls)](n)
                except (ZeroDivisionError, mr.JobError):
                    pass
            gc.collect()
            pages = int(open("/proc/self/statm").read().split()[1])
            return pages * 4096, *(len(os.listdir(f"/proc/self/{x}")) for x in ("fd", "task"))

        before, after = use(2400), use(10_000)
        print(*(late - early for early, late in zip(before, after)))
        """
    grown_bytes, descriptors, threads = map(int, script_output(script).split())
    # The allocator's arenas settle slowly. A leak of 500 bytes a call would fail this.
    assert grown_bytes < 4 * MIB
    assert descriptors == 0
    # The threads that read the last array may not have ended yet.
    assert threads <= 8


def test_new_numbers_compile_nothing(tmp_path):
    script = """
        import os
        image = mr.asarray(np.ones((45, 67, 3), "u1"))

        def programs_after(sigma, number):
            image.median(1).unsharp(sigma, amount=number, threshold=number).gamma(number).numpy()
            code = "void pixel(Pixel p) { put(p, 0, p.gain * get(p, 0, 0, 0)); }"
            scaled = (image.gaussian_blur(sigma * 8) * number + 0.5).rescale(in_range=[0, number])
            scaled.kernel(code=code, params={"gain": number}).numpy()
            return sorted(os.listdir("millrace/programs-1"))

        first = programs_after(3, 1.1)
        print(len(first) > 0, first == programs_after(2.9, 0.7) == programs_after(3.2, 2))
        """
    caches = {
        "XDG_CACHE_HOME": str(tmp_path),
        "POCL_CACHE_DIR": str(Path.home() / ".cache/pocl/kcache"),
    }
    assert script_output(script, env=caches) == "True True\n"


def test_a_short_run_and_a_log_get_no_bar(capfd):
    importlib.import_module("ipykernel.kernelapp")  # Importing this makes no notebook.
    mr.asarray(noise()).numpy()  # A run that compiles its kernels may not be short.
    with mr.Engine(device=DEVICE, progress=True):
        mr.asarray(noise()).numpy()
    mr.asarray(noise()).map_tiles(lambda tile: time.sleep(2.5) or tile).numpy()
    assert capfd.readouterr().err == ""
