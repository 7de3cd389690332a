"""spark-submit jobs/retrain.py --config conf/retrain.toml

Takes the flags of `id3spark retrain`, and uses the session that spark-submit sets up.
"""

import sys

from id3spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["retrain", *sys.argv[1:]]))
