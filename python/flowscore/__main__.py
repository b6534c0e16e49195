import sys

from flowscore.cli import main

sys.exit(main())
