"""Classical tests, whose null distributions hold in large samples."""
