"""A boundary in three inputs as triangles, and as a file that viewers open."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from exactfd.core.files import PathLike, replacing
from exactfd.core.numbers import nearest_floats
from exactfd.errors import InputError
from exactfd.geometry.faces.ties import TieSet
from exactfd.geometry.restriction import Restriction

_OBJ_DECIMALS = 17


class Mesh(NamedTuple):
    """A triangle is three rows of `vertices`, anticlockwise as seen from the positive side or later class."""

    vertices: np.ndarray
    triangles: np.ndarray

    def save(self, path: PathLike) -> None:
        import trimesh

        if not len(self.triangles):
            raise InputError(f"cannot write {path}: the boundary holds no surface")
        kind = check_mesh_name(path)
        options = {"digits": _OBJ_DECIMALS, "header": None} if kind == "obj" else {}
        with replacing(path) as scratch:
            trimesh.Trimesh(self.vertices, self.triangles, process=False).export(
                str(scratch), kind, **options
            )


def check_mesh_name(path: PathLike) -> str:
    """The format that a file's name asks for."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("ply", "obj"):
        raise InputError(f"cannot write {path}: expected a name that ends in .ply or .obj")
    return kind


def mesh_of(ties: TieSet, part: Restriction) -> Mesh:
    """Of a bounded set. Its polygons are exact, and only their vertices are rounded."""
    faces = ties.faces
    polygons = np.flatnonzero(faces.dimensions == 2)
    places, triangles = faces.triangles(polygons)
    if not len(triangles):
        return Mesh(np.zeros((0, 3)), triangles)
    a, b, c = faces.points[triangles].transpose(1, 0, 2)
    normals = np.cross(b - a, c - a)
    facing = np.zeros((len(triangles), 4))
    facing[:, [*faces.plan.root.kept, -1]] = ties.facing()[polygons[places]]
    heights = (normals * (facing[:, :3] - facing[:, 3:] * a)).sum(axis=1)
    mirrored = np.count_nonzero(part.scale < 0) % 2 == 1
    backwards = (heights < 0) != mirrored
    triangles[backwards] = triangles[backwards, ::-1]
    used, triangles = np.unique(triangles, return_inverse=True)
    origin = part.user_points(np.zeros(3))[part.free]
    vertices = nearest_floats(origin) + faces.points[used] / nearest_floats(part.scale)
    return Mesh(vertices, triangles.reshape(-1, 3))
