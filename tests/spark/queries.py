def with_other_last_bits(frame):
    """Like an average, whose terms arrive in another order each time. It does not rely on that chance."""

    def jitter(batches):
        import numpy as np
        import pyarrow as pa

        for batch in batches:
            features = batch.column("features")
            values = features.flatten().to_numpy()
            values = np.nextafter(values, values + np.random.default_rng().integers(-1, 2, len(values)))
            yield pa.record_batch({"features": pa.ListArray.from_arrays(features.offsets, values, features.type)})

    return frame.mapInArrow(jitter, frame.schema)
