import sys

from id3spark.cli.main import main

sys.exit(main())
