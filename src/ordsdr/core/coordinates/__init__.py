"""Working coordinates for tall, wide and sparse data, and shrinkage inside them."""
