"""Writes the twist of a mesh's basis into a shape key, all vertices at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import warpline

from . import weights

KEY = "Warpline Twist"
# The settings that the key was made from. They are kept with it, so undo and loading restore both.
POSED = "warpline_posed"


def is_twisted(obj: Any) -> bool:
    keys = obj.data.shape_keys if obj.type == "MESH" else None
    return keys is not None and obj.warpline_twist.enabled and KEY in keys.key_blocks


def add(obj: Any) -> None:
    if obj.data.shape_keys is None:
        obj.shape_key_add(name="Basis", from_mix=False)
    if KEY not in obj.data.shape_keys.key_blocks:
        obj.shape_key_add(name=KEY, from_mix=False).value = 1
    obj.warpline_twist.enabled = True
    refresh(obj)


def remove(obj: Any) -> None:
    keys = obj.data.shape_keys
    keys.pop(POSED, None)
    obj.shape_key_remove(keys.key_blocks[KEY])
    weights.clear(obj.data)
    obj.warpline_twist.enabled = False


def refresh(obj: Any) -> None:
    """Takes up a new vertex group, new weights or an edited basis."""
    weights.store(obj, obj.warpline_twist.vertex_group)
    pose(obj, obj.warpline_twist)


def pose_if_changed(obj: Any, settings: Any) -> None:
    # Leaving edit mode writes every shape key back, over ours.
    if not obj.data.is_editmode and obj.data.shape_keys.get(POSED) != _summary(settings):
        pose(obj, settings)


def pose(obj: Any, settings: Any) -> None:
    keys = obj.data.shape_keys
    key = keys.key_blocks[KEY]
    points = _points_of(key.relative_key)
    warpline.twist(
        points,
        settings.angle,
        envelope=settings.envelope,
        axis=settings.axis.lower(),
        weights=weights.stored(obj.data),
        out=points,
    )
    key.points.foreach_set("co", points.ravel())
    keys[POSED] = _summary(settings)
    keys.update_tag()


def _summary(settings: Any) -> str:
    return f"{settings.angle} {settings.envelope} {settings.axis}"


def _points_of(key: Any) -> NDArray[np.float32]:
    # Only `points` with float32 is one copy. `data`, or float64, takes a hundred times as long.
    points = np.empty((len(key.points), 3), np.float32)
    key.points.foreach_get("co", points.ravel())
    return points
