"""Threads, cache-sized blocks, memory checks and seeded replicates."""
