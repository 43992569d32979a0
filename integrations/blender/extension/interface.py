"""The twist's settings, its operators and its panel."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, StringProperty

from . import deformer


def _changed(settings: Any, context: Any) -> None:
    if deformer.is_twisted(settings.id_data):
        deformer.pose_if_changed(settings.id_data, settings)


def _group_changed(settings: Any, context: Any) -> None:
    if deformer.is_twisted(settings.id_data) and not settings.id_data.data.is_editmode:
        deformer.refresh(settings.id_data)


class TwistSettings(bpy.types.PropertyGroup):
    # Blender takes its properties from annotations, which are therefore not types.
    __annotations__ = {
        "enabled": BoolProperty(options={"HIDDEN"}),
        "angle": FloatProperty(
            name="Angle",
            description="The turn for each unit along the axis",
            subtype="ANGLE",
            update=_changed,
        ),
        "envelope": FloatProperty(
            name="Envelope",
            description="Scales the whole effect",
            default=1,
            soft_min=0,
            soft_max=1,
            update=_changed,
        ),
        "axis": EnumProperty(
            name="Axis", items=[(it, it, "") for it in "XYZ"], default="Z", update=_changed
        ),
        "vertex_group": StringProperty(
            name="Vertex Group", description="Scales each vertex's turn", update=_group_changed
        ),
    }


def _editable_mesh(context: Any) -> bool:
    obj = context.object
    return bool(obj and obj.type == "MESH" and obj.data.is_editable and not obj.data.is_editmode)


class AddTwist(bpy.types.Operator):
    """Twist this mesh through a shape key, which leaves its rest shape as it is"""

    bl_idname, bl_label = "object.warpline_twist_add", "Add Twist"
    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        return _editable_mesh(context) and not deformer.is_twisted(context.object)

    def execute(self, context: Any) -> set[str]:
        keys = context.object.data.shape_keys
        if context.object.data.users > 1:
            self.report({"ERROR"}, "The mesh is shared; make it single-user first")
        elif keys is not None and not keys.use_relative:
            self.report(
                {"ERROR"}, "The mesh has absolute shape keys; the twist needs relative ones"
            )
        else:
            deformer.add(context.object)
            return {"FINISHED"}
        return {"CANCELLED"}


class OnTwistedMesh:
    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        return _editable_mesh(context) and deformer.is_twisted(context.object)


class RefreshTwist(OnTwistedMesh, bpy.types.Operator):
    """Take up painted weights or an edited basis"""

    bl_idname, bl_label = "object.warpline_twist_refresh", "Refresh"

    def execute(self, context: Any) -> set[str]:
        deformer.refresh(context.object)
        return {"FINISHED"}


class RemoveTwist(OnTwistedMesh, bpy.types.Operator):
    """Return the mesh to its rest shape"""

    bl_idname, bl_label = "object.warpline_twist_remove", "Remove"

    def execute(self, context: Any) -> set[str]:
        deformer.remove(context.object)
        return {"FINISHED"}


class TwistPanel(bpy.types.Panel):
    bl_idname, bl_label = "OBJECT_PT_warpline_twist", "Warpline Twist"
    bl_space_type, bl_region_type, bl_context = "PROPERTIES", "WINDOW", "modifier"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return context.object is not None and context.object.type == "MESH"

    def draw(self, context: Any) -> None:
        obj, layout = context.object, self.layout
        if not deformer.is_twisted(obj):
            layout.operator(AddTwist.bl_idname)
            return
        layout.use_property_split = True
        for name in ("angle", "envelope", "axis"):
            layout.prop(obj.warpline_twist, name)
        layout.prop_search(obj.warpline_twist, "vertex_group", obj, "vertex_groups")
        buttons = layout.row()
        buttons.operator(RefreshTwist.bl_idname)
        buttons.operator(RemoveTwist.bl_idname)


CLASSES = (TwistSettings, AddTwist, RefreshTwist, RemoveTwist, TwistPanel)
