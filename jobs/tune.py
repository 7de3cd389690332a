"""spark-submit jobs/tune.py --config conf/tune.toml

Takes the flags of `id3spark tune`, and uses the session that spark-submit sets up.
"""

import sys

from id3spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["tune", *sys.argv[1:]]))
