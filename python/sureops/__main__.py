import sys

from sureops.cli import main

sys.exit(main())
