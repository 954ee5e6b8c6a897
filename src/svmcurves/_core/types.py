"""Short names for array types."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

# NumPy's stubs lose the element type in most arithmetic, so these document it and do not enforce it.
Floats: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[Any]
