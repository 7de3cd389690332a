"""spark-submit jobs/train.py --config conf/train.toml

Takes the flags of `id3spark train`, and uses the session that spark-submit sets up.
"""

import sys

from id3spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
