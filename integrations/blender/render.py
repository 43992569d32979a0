#!/usr/bin/env python3
"""Renders the gallery's picture: `render.py ZIP PICTURE.jpg`, in a Python that has `bpy`."""

import os
import sys

import headless
from headless import bpy

COLOURS = [(0.05, 0.25, 0.6, 1), (0.05, 0.5, 0.35, 1), (0.8, 0.25, 0.04, 1)]


def main() -> None:
    headless.install(sys.argv[1])
    headless.new_scene()
    scene = bpy.context.scene
    for index, colour in enumerate(COLOURS):
        column = headless.box(48)
        column.location, column.scale = (1.1 * (index - 1), 0, 1.3), (0.3, 0.3, 1.3)
        material = bpy.data.materials.new("paint")
        material.node_tree.nodes["Principled BSDF"].inputs["Base Color"].default_value = colour
        column.data.materials.clear()
        column.data.materials.append(material)
        bpy.ops.object.warpline_twist_add()
        for frame, angle in [(10, 1.6 * index), (1, 0)]:
            column.warpline_twist.angle = angle
            column.keyframe_insert("warpline_twist.angle", frame=frame)
    bpy.ops.mesh.primitive_plane_add(size=200)
    bpy.ops.object.light_add(type="SUN", rotation=(0.9, 0, -0.8))
    bpy.context.object.data.energy, bpy.context.object.data.angle = 3, 0.3
    bpy.ops.object.camera_add(location=(0, -5.4, 3.2), rotation=(1.24, 0, 0))
    scene.camera, scene.world = bpy.context.object, bpy.data.worlds.new("sky")
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (0.4, 0.4, 0.45, 1)
    scene.render.engine, scene.cycles.samples = "CYCLES", 32
    scene.render.resolution_x = scene.render.resolution_y = 256
    scene.render.image_settings.file_format = "JPEG"
    scene.render.filepath = os.path.abspath(sys.argv[2])
    # The render itself changes the frame, as it does for each frame of an animation.
    scene.frame_current = 10
    bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    main()
