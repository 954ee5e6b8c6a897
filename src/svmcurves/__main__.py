"""`python -m svmcurves`."""

import sys

from svmcurves._cli import main

if __name__ == "__main__":
    sys.exit(main())
