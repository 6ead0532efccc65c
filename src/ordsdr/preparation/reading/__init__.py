"""From any kind of table to typed columns in memory."""
