"""Methods that maximise a normal likelihood."""
