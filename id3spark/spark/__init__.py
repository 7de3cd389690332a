"""The only code that runs Spark jobs."""
