"""spark-submit jobs/rollback.py --config conf/rollback.toml

Takes the flags of `id3spark rollback`, and uses the session that spark-submit sets up.
"""

import sys

from id3spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["rollback", *sys.argv[1:]]))
