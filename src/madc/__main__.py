import sys

from madc.cli import main

sys.exit(main())
