"""See how a representation lays out a task.

The names in `__all__` are the public interface; every submodule is internal. They are listed in
`__init__.pyi` and load on first use, so that importing the package costs nothing.
"""

import lazy_loader

__version__ = "0.4.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
