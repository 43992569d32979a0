"""A twist deformer for meshes: Properties > Modifiers > Warpline Twist.

Python cannot register a modifier, so handlers keep a shape key up to date instead.
"""

from typing import Any

import bpy
from bpy.app.handlers import persistent

from . import deformer, interface

# These run once keyframes, drivers and strips have been evaluated. Blender then evaluates whatever
# they have changed, before it draws or renders.
HANDLER_LISTS = (bpy.app.handlers.frame_change_post, bpy.app.handlers.depsgraph_update_post)


@persistent
def pose_all(scene: Any, depsgraph: Any) -> None:
    # Linked duplicates share one shape key, and would each undo the other's twist without end.
    owners: dict[Any, Any] = {}
    for obj in filter(deformer.is_twisted, scene.objects):
        owners.setdefault(obj.data, obj)
    for obj in owners.values():
        deformer.pose_if_changed(obj, obj.evaluated_get(depsgraph).warpline_twist)


def register() -> None:
    for kind in interface.CLASSES:
        bpy.utils.register_class(kind)
    bpy.types.Object.warpline_twist = bpy.props.PointerProperty(type=interface.TwistSettings)
    for handlers in HANDLER_LISTS:
        handlers.append(pose_all)


def unregister() -> None:
    for handlers in HANDLER_LISTS:
        handlers.remove(pose_all)
    del bpy.types.Object.warpline_twist
    for kind in reversed(interface.CLASSES):
        bpy.utils.unregister_class(kind)
