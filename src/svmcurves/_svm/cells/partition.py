"""Cutting rows into cells, each small enough for an exact fit."""

from dataclasses import dataclass

import numpy as np

from svmcurves._core.types import Floats, Indices

_PROBES = 400  # rows that show a cell's widest direction
_POWER_STEPS = 4


@dataclass(frozen=True, eq=False)
class Partition:
    """A complete binary tree of cuts.

    Node k has the children 2k + 1 and 2k + 2, and the leaves are the cells.
    """

    normals: Floats  # [node, dimension]
    cuts: Floats

    @classmethod
    def of(cls, U: Floats, most_rows: int) -> tuple["Partition", list[Indices]]:
        """Halve the rows across their widest direction until each part is small.

        Also return each cell's rows.
        """
        random = np.random.default_rng(0)
        cells = [np.arange(len(U))]
        normals = []
        cuts = []
        while len(U) > most_rows * len(cells):
            halves = []
            for rows in cells:
                normal = _widest_direction(U[random.choice(rows, _PROBES)].astype(float), random)
                along = U[rows].astype(np.float32) @ normal.astype(np.float32)
                middle = len(rows) // 2
                order = np.argpartition(along, [middle - 1, middle])
                halves += [np.sort(rows[order[:middle]]), np.sort(rows[order[middle:]])]
                normals.append(normal)
                cuts.append(float(along[order[middle - 1 : middle + 1]].mean()))
            cells = halves
        return cls(np.reshape(normals, (-1, U.shape[1])), np.array(cuts)), cells

    def cells_of(self, U: Floats) -> Indices:
        nodes = np.zeros(len(U), np.intp)
        for _ in range(len(self.cuts).bit_length()):
            nodes = 2 * nodes + 1 + (np.einsum("ij,ij->i", U, self.normals[nodes]) > self.cuts[nodes])
        return nodes - len(self.cuts)


def _widest_direction(rows: Floats, random: np.random.Generator) -> Floats:
    rows = rows - rows.mean(axis=0)
    direction = random.standard_normal(rows.shape[1])
    for _ in range(_POWER_STEPS):
        direction = rows.T @ (rows @ direction)
        direction /= np.linalg.norm(direction) or 1.0
    return np.asarray(direction)
