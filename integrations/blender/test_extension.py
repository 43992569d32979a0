"""The zip named by WARPLINE_BLENDER_ZIP, in real Blender, against Blender's own modifier."""

import os
from pathlib import Path
from typing import Any

import headless
import numpy as np
import pytest
from headless import add_simple_deform, box, bpy, evaluated, positions

CUTS = 6


@pytest.fixture(scope="session", autouse=True)
def extension() -> None:
    headless.install(os.environ["WARPLINE_BLENDER_ZIP"])


@pytest.fixture
def obj() -> Any:
    headless.new_scene()
    mesh = box(CUTS)
    bpy.ops.object.warpline_twist_add()
    return mesh


def blenders(angle: float, axis: str = "Z") -> Any:
    other = box(CUTS)
    add_simple_deform(other, angle, axis)
    points = evaluated(other)
    bpy.data.objects.remove(other)
    return points


def assert_near(actual: Any, expected: Any) -> None:
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def animate(obj: Any) -> None:
    """From 0 to 1.5 over frames 1 to 11. Frame 6 is half way."""
    for frame, angle in [(1, 0), (11, 1.5)]:
        obj.warpline_twist.angle = angle
        obj.keyframe_insert("warpline_twist.angle", frame=frame)


def paint(obj: Any) -> Any:
    """Gives some vertices the weight 0.5 and some 1, and leaves the rest out of the group."""
    weights = np.arange(len(obj.data.vertices)) % 3 / 2
    group = obj.vertex_groups.new(name="Soft")
    for weight in (0.5, 1.0):
        group.add(np.flatnonzero(weights == weight).tolist(), weight, "REPLACE")
    obj.warpline_twist.vertex_group = "Soft"
    return weights


def assert_weighted(obj: Any, weights: Any, angle: float) -> None:
    points = evaluated(obj)
    for weight in np.unique(weights):
        assert_near(points[weights == weight], blenders(angle * weight)[weights == weight])


def test_the_package_comes_from_the_zip(obj: Any) -> None:
    import warpline

    assert warpline.__file__.startswith(os.environ["BLENDER_USER_RESOURCES"])


@pytest.mark.parametrize("axis", "XYZ")
def test_it_equals_simple_deform(obj: Any, axis: str) -> None:
    settings = obj.warpline_twist
    settings.angle, settings.envelope, settings.axis = 1.4, 0.5, axis
    assert_near(evaluated(obj), blenders(0.7, axis))


def test_keyframes_in_any_order(obj: Any) -> None:
    animate(obj)
    for frame, angle in [(6, 0.75), (1, 0), (11, 1.5), (6, 0.75)]:
        bpy.context.scene.frame_set(frame)
        assert_near(evaluated(obj), blenders(angle))


def test_a_driver(obj: Any) -> None:
    obj.driver_add("warpline_twist.angle").driver.expression = "frame / 10"
    bpy.context.scene.frame_set(7)
    assert_near(evaluated(obj), blenders(0.7))


def test_a_vertex_group_scales_the_angle(obj: Any) -> None:
    obj.warpline_twist.angle = 1.2
    weights = paint(obj)
    assert (len(bpy.data.objects), "warpline" in bpy.data.node_groups) == (1, False)
    assert_weighted(obj, weights, 1.2)
    obj.vertex_groups["Soft"].add([0], 1.0, "REPLACE")
    weights[0] = 1
    bpy.context.view_layer.objects.active = obj
    bpy.ops.object.warpline_twist_refresh()
    assert_weighted(obj, weights, 1.2)
    obj.warpline_twist.vertex_group = ""
    assert_near(evaluated(obj), blenders(1.2))


def test_the_rest_shape_is_intact(obj: Any) -> None:
    rest = positions(obj.data)
    animate(obj)
    bpy.context.scene.frame_set(9)
    assert np.abs(evaluated(obj) - rest).max() > 0.5
    assert np.array_equal(positions(obj.data), rest)
    bpy.ops.object.warpline_twist_remove()
    bpy.context.scene.frame_set(10)
    assert np.array_equal(evaluated(obj), rest)


def test_it_survives_saving_and_loading(obj: Any, tmp_path: Path) -> None:
    animate(obj)
    name, weights, path = obj.name, paint(obj), str(tmp_path / "twist.blend")
    bpy.context.scene.frame_set(11)
    bpy.ops.wm.save_as_mainfile(filepath=path)
    headless.new_scene()
    bpy.ops.wm.open_mainfile(filepath=path)
    assert_weighted(bpy.data.objects[name], weights, 1.5)
    bpy.context.scene.frame_set(6)
    assert_weighted(bpy.data.objects[name], weights, 0.75)


def test_a_shared_mesh_is_refused() -> None:
    headless.new_scene()
    mesh = box(CUTS).data
    bpy.data.objects.new("twin", mesh)
    with pytest.raises(RuntimeError, match="single-user"):
        bpy.ops.object.warpline_twist_add()
    assert mesh.shape_keys is None


def test_a_linked_duplicate_follows_the_first_object(obj: Any) -> None:
    obj.warpline_twist.angle = 1
    twin = obj.copy()
    bpy.context.scene.collection.objects.link(twin)
    animate(obj)
    bpy.context.scene.frame_set(6)
    assert_near(evaluated(twin), blenders(0.75))
