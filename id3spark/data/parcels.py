"""Named arrays as bytes. Whatever is cached, shuffled or collected travels as a parcel, never as a pickle."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

Parcel = dict[str, Any]
"""Each entry is a NumPy array of numbers, of any shape, or an Arrow array."""


def pack(parcel: Parcel) -> pa.Buffer:
    shapes, columns = {}, []
    for name, array in parcel.items():
        if not isinstance(array, pa.Array):
            shapes[name] = np.shape(array)
            array = pa.array(np.ravel(array))
        columns.append(pa.LargeListArray.from_arrays([0, len(array)], array))
    batch = pa.record_batch(columns, names=list(parcel), metadata={"shapes": json.dumps(shapes)})
    sink = pa.allocate_buffer(_write(batch, pa.MockOutputStream()).size())
    _write(batch, pa.FixedSizeBufferWriter(sink))
    return sink


def unpack(packed: pa.Buffer | bytes) -> Parcel:
    batch = pa.ipc.open_stream(packed).read_next_batch()
    shapes = json.loads(batch.schema.metadata[b"shapes"])
    parcel = {name: column.values for name, column in zip(batch.schema.names, batch.columns, strict=True)}
    for name, shape in shapes.items():
        parcel[name] = parcel[name].to_numpy(zero_copy_only=False).reshape(shape)
    return parcel


def _write(batch: pa.RecordBatch, sink: pa.NativeFile) -> pa.NativeFile:
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink
