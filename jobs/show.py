"""spark-submit jobs/show.py --config conf/show.toml

Takes the flags of `id3spark show`, and uses the session that spark-submit sets up.
"""

import sys

from id3spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["show", *sys.argv[1:]]))
