"""Each module has `EVERY_SECONDS` and `run(installation)`. Every worker runs them all, perhaps at once."""
