"""What it takes to turn some rows of a table into others."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from patchkin.graphstore.schema import Table


class Difference(NamedTuple):
    gone: NDArray[np.int64]
    """(rows, keys)."""
    new: pa.Table
    kept: pa.Table
    changed: dict[str, NDArray[np.bool_]]
    """For each property, the rows of `kept` in which it has another value now."""

    @classmethod
    def between(cls, table: Table, held: pd.DataFrame, wanted: pa.Table) -> Self:
        """`held` may come from a server, where users can have doubled an edge or given a property any type."""
        rows = wanted.to_pandas()
        old, new = (each[table.keys].to_numpy(np.int64) for each in (held, rows))
        width = max(old.max(initial=0), new.max(initial=0)) + 1
        places = pd.Index(new[:, 0] * width + new[:, -1]).get_indexer(pd.Index(old[:, 0] * width + old[:, -1]))
        is_new, before, after = np.ones(len(new), bool), held[places >= 0], rows.iloc[places[places >= 0]]
        is_new[places[places >= 0]] = False
        properties = (name for name in table.columns if name not in table.keys)
        changed = {name: _differ(before[name], after[name]) for name in properties}
        return cls(old[places < 0], wanted.filter(is_new), wanted.take(places[places >= 0]), changed)

    @property
    def updated(self) -> pa.Table:
        """The rows in which any property has changed."""
        return self.kept.filter(np.any([np.zeros(len(self.kept), bool), *self.changed.values()], axis=0))


def _differ(one: pd.Series, other: pd.Series) -> NDArray[np.bool_]:
    one, other = one.reset_index(drop=True), other.reset_index(drop=True)
    return (one.ne(other) & (one.notna() | other.notna())).to_numpy(bool)
