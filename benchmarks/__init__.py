"""id3spark beside its peers. Run `python -m benchmarks --help`."""
