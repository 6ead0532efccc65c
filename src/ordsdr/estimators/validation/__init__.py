"""Turn what users pass into the core's records, or say what is wrong with it."""
