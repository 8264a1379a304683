import sys

from lowering_tests.cli import main

sys.exit(main())
