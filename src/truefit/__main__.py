"""`python -m truefit`."""

import sys

from truefit.cli import main

sys.exit(main())
