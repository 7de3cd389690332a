"""spark-submit jobs/evaluate.py --config conf/evaluate.toml

Takes the flags of `id3spark evaluate`, and uses the session that spark-submit sets up.
"""

import sys

from id3spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
