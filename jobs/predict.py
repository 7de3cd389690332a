"""spark-submit jobs/predict.py --config conf/predict.toml

Takes the flags of `id3spark predict`, and uses the session that spark-submit sets up.
"""

import sys

from id3spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))
