"""One reader for each kind of file; `ordsdr.io.reader` lists them."""
