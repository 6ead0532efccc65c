"""The ordering paper's worked examples, each with a protocol of its own."""
