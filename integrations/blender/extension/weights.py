"""A vertex group's weights, in bulk.

Python can read a vertex group only one vertex at a time. So geometry nodes copy it, once, to an
attribute, which is saved with the mesh.
"""

from contextlib import ExitStack
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

ATTRIBUTE = "warpline_weight"


def stored(mesh: Any) -> NDArray[np.float32] | None:
    attribute = mesh.attributes.get(ATTRIBUTE)
    if attribute is None:
        return None
    values = np.empty(len(attribute.data), np.float32)
    attribute.data.foreach_get("value", values)
    return values


def clear(mesh: Any) -> None:
    if ATTRIBUTE in mesh.attributes:
        mesh.attributes.remove(mesh.attributes[ATTRIBUTE])


def store(obj: Any, group: str) -> None:
    """As in Blender's modifiers, a name that is no group's leaves every weight at 1."""
    clear(obj.data)
    if group in obj.vertex_groups and len(obj.data.vertices):
        values = _evaluated_weights(obj.data, group)
        obj.data.attributes.new(ATTRIBUTE, "FLOAT", "POINT").data.foreach_set("value", values)


def _evaluated_weights(mesh: Any, group: str) -> NDArray[np.float32] | None:
    with ExitStack() as cleanup:
        tree = _copying_tree(group)
        cleanup.callback(bpy.data.node_groups.remove, tree)
        # A bare object has none of the user's modifiers, which may add or remove vertices.
        bare = bpy.data.objects.new("warpline", mesh)
        cleanup.callback(bpy.data.objects.remove, bare)
        bare.modifiers.new("warpline", "NODES").node_group = tree
        bpy.context.scene.collection.objects.link(bare)
        return stored(bare.evaluated_get(bpy.context.evaluated_depsgraph_get()).data)


def _copying_tree(group: str) -> Any:
    tree = bpy.data.node_groups.new("warpline", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    start, end = tree.nodes.new("NodeGroupInput"), tree.nodes.new("NodeGroupOutput")
    read = tree.nodes.new("GeometryNodeInputNamedAttribute")
    write = tree.nodes.new("GeometryNodeStoreNamedAttribute")
    read.inputs["Name"].default_value, write.inputs["Name"].default_value = group, ATTRIBUTE
    tree.links.new(start.outputs[0], write.inputs["Geometry"])
    tree.links.new(read.outputs["Attribute"], write.inputs["Value"])
    tree.links.new(write.outputs["Geometry"], end.inputs[0])
    return tree
