"""One reader for each kind of file; `ordsdr.io.tables.reader` lists them."""
