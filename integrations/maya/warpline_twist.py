"""A twist deformer node for Maya 2025 or newer. IT HAS NEVER BEEN RUN IN MAYA.

Only `warpline.twist`, which does its work, is tested. Install the package with `mayapy -m pip
install ./python`, load this file in the Plug-in Manager, select a mesh, and run
`cmds.deformer(type="warplineTwist")`. It twists whole meshes, and has no painted weights.
"""

import ctypes
from typing import Any

import numpy as np

import warpline

# Deformers exist only in Maya's Python API 1.0.
from maya import OpenMaya, OpenMayaMPx

NAME = "warplineTwist"
# From the range that Autodesk leaves for plug-ins used within one site.
TYPE_ID = OpenMaya.MTypeId(0x0007F7A1)


class TwistNode(OpenMayaMPx.MPxDeformerNode):
    angle: Any = None

    def deform(self, block: Any, vertices: Any, to_world: Any, index: int) -> None:
        outputs = block.outputArrayValue(OpenMayaMPx.cvar.MPxGeometryFilter_outputGeom)
        outputs.jumpToElement(index)
        # Maya has already copied the input mesh to the output.
        mesh = OpenMaya.MFnMesh(outputs.outputValue().asMesh())
        if mesh.numVertices() == 0:
            return
        floats = (ctypes.c_float * (3 * mesh.numVertices())).from_address(int(mesh.getRawPoints()))
        points = np.frombuffer(floats, np.float32).reshape(-1, 3)
        angle = block.inputValue(TwistNode.angle).asDouble()
        envelope = block.inputValue(OpenMayaMPx.cvar.MPxGeometryFilter_envelope).asFloat()
        warpline.twist(points, angle, envelope=envelope, out=points)
        mesh.updateSurface()


def add_attributes() -> None:
    attribute = OpenMaya.MFnNumericAttribute()
    TwistNode.angle = attribute.create("angle", "an", OpenMaya.MFnNumericData.kDouble, 0.0)
    attribute.setKeyable(True)
    TwistNode.addAttribute(TwistNode.angle)
    TwistNode.attributeAffects(TwistNode.angle, OpenMayaMPx.cvar.MPxGeometryFilter_outputGeom)


def initializePlugin(plugin: Any) -> None:
    OpenMayaMPx.MFnPlugin(plugin).registerNode(
        NAME,
        TYPE_ID,
        lambda: OpenMayaMPx.asMPxPtr(TwistNode()),
        add_attributes,
        OpenMayaMPx.MPxNode.kDeformerNode,
    )


def uninitializePlugin(plugin: Any) -> None:
    OpenMayaMPx.MFnPlugin(plugin).deregisterNode(TYPE_ID)
