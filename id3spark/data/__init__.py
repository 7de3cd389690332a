"""From values to codes: schema, staging, profiling, encoding and the block seam."""
