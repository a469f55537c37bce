"""``python -m gramfield``."""

import sys

from .cli import main

sys.exit(main())
