"""spark-submit jobs/versions.py --config conf/versions.toml

Takes the flags of `id3spark versions`, and uses the session that spark-submit sets up.
"""

import sys

from id3spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["versions", *sys.argv[1:]]))
