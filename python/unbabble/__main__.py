"""``python -m unbabble`` is the ``unbabble`` command."""

import sys

from unbabble.cli import main

if __name__ == "__main__":
    sys.exit(main())
