"""What a user of MLlib would run in place of `id3spark train`: FOLDER TABLE MODEL."""

import sys
from pathlib import Path

from benchmarks.peers import MLlib
from benchmarks.tables import TABLES

if __name__ == "__main__":
    folder, table, path = sys.argv[1:]
    MLlib(TABLES[table], Path(folder)).model[1].save(path)
