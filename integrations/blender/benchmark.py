#!/usr/bin/env python3
"""Times a frame of 960,002 vertices: `benchmark.py ZIP`, in a Python that has `bpy`."""

import statistics
import sys
import time
from collections.abc import Callable

import headless
from headless import bpy

CUTS, FRAMES = 400, 40


def report(name: str, show: Callable[[int], object]) -> None:
    times = []
    for frame in range(2, FRAMES):
        start = time.perf_counter()
        show(frame)
        times.append(1e3 * (time.perf_counter() - start))
    print(f"{name}: median {statistics.median(times):.1f} ms, least {min(times):.1f} ms")


def main() -> None:
    headless.install(sys.argv[1])
    headless.new_scene()
    modifier = headless.add_simple_deform(headless.box(CUTS), 0, "Z")
    for frame, angle in [(1, 0.0), (FRAMES, -3.0)]:
        modifier.angle = angle
        modifier.keyframe_insert("angle", frame=frame)
    report("Simple Deform, a whole change of frame", bpy.context.scene.frame_set)

    headless.new_scene()
    settings = headless.box(CUTS).warpline_twist
    bpy.ops.object.warpline_twist_add()
    report("warpline, to read, twist and write", lambda it: setattr(settings, "angle", it / FRAMES))
    for frame, angle in [(1, 0.0), (FRAMES, 1.5)]:
        settings.angle = angle
        settings.keyframe_insert("angle", frame=frame)
    report("warpline, a whole change of frame", bpy.context.scene.frame_set)


if __name__ == "__main__":
    main()
