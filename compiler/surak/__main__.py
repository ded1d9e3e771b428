import sys

from surak.cli import main

sys.exit(main())
