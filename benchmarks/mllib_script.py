"""What a user of MLlib would run in place of a command: COMMAND FOLDER TABLE MODEL [OUTPUT]."""

import sys
from pathlib import Path

from pyspark.ml import PipelineModel

from benchmarks.contender import accuracy_of
from benchmarks.peers import MLlib, plain
from benchmarks.tables import TABLES

if __name__ == "__main__":
    command, folder, table, path, *output = sys.argv[1:]
    peer = MLlib(TABLES[table], Path(folder))
    if command == "train":
        peer.model.save(path)
    else:
        frame = plain(peer.frame())
        scored = PipelineModel.load(path).transform(frame)
        if command == "predict":
            scored.select(*frame.columns, "prediction").write.parquet(output[0])
        else:
            print(accuracy_of("y").evaluate(scored))
