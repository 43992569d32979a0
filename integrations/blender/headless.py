"""Blender as the `bpy` module, with the extension installed in a folder that is thrown away."""

import atexit
import os
import shutil
import tempfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Blender reads this as it is imported. It keeps the user's own settings and extensions out of it.
os.environ["BLENDER_USER_RESOURCES"] = tempfile.mkdtemp(prefix="warpline-blender-")
atexit.register(shutil.rmtree, os.environ["BLENDER_USER_RESOURCES"], ignore_errors=True)

import bpy as bpy  # noqa: E402


def install(archive: str) -> None:
    bpy.ops.extensions.package_install_files(
        filepath=os.path.abspath(archive), repo="user_default", enable_on_install=True
    )


def new_scene() -> None:
    bpy.ops.wm.read_homefile(use_empty=True)


def box(cuts: int) -> Any:
    """A new active cube from -1 to 1, with 6·cuts² + 2 vertices."""
    bpy.ops.mesh.primitive_cube_add()
    obj = bpy.context.object
    tree = bpy.data.node_groups.new("box", "GeometryNodeTree")
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    cube, end = tree.nodes.new("GeometryNodeMeshCube"), tree.nodes.new("NodeGroupOutput")
    cube.inputs["Size"].default_value = (2, 2, 2)
    for axis in "XYZ":
        cube.inputs[f"Vertices {axis}"].default_value = cuts + 1
    tree.links.new(cube.outputs["Mesh"], end.inputs[0])
    obj.modifiers.new("box", "NODES").node_group = tree
    bpy.ops.object.modifier_apply(modifier="box")
    return obj


def add_simple_deform(obj: Any, angle: float, axis: str) -> Any:
    """Blender's own twist of a `box`. It turns the other way, by an angle for the whole height."""
    modifier = obj.modifiers.new("Twist", "SIMPLE_DEFORM")
    modifier.deform_method, modifier.deform_axis, modifier.angle = "TWIST", axis, -2 * angle
    return modifier


def positions(mesh: Any) -> NDArray[np.float32]:
    points = np.empty((len(mesh.vertices), 3), np.float32)
    mesh.attributes["position"].data.foreach_get("vector", points.ravel())
    return points


def evaluated(obj: Any) -> NDArray[np.float32]:
    return positions(obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data)
