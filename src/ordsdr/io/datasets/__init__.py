"""Give a table's columns their parts in a fit, or in applying one."""
