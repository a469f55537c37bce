"""A cached property that holds no lock, as that of Python 3.12 and later."""

import functools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        """Python 3.11's takes one lock for all instances, which a forked child could inherit."""

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            # From then on, the instance's own attribute is found first.
            return vars(instance).setdefault(self.attrname, self.func(instance))
