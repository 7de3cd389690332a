"""Counting, split search, growth and pruning. Nothing here knows about Spark."""
