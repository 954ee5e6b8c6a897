"""How well will a support vector machine generalize from this many examples?"""

import lazy_loader as _lazy_loader

__version__ = "2.0.0"

# __init__.pyi lists the public names. Each loads on first use, so the theory never pays for scikit-learn.
__getattr__, _, _names = _lazy_loader.attach_stub(__name__, __file__)

# A star import leaves the modules out, since a program may have its own `labels` or `plot`.
__all__ = [name for name in _names if name not in ("asymptotics", "kernels", "labels", "losses", "plot")]


def __dir__() -> list[str]:
    return [*_names, "__version__"]
