"""The methods beyond the ordering paper: one function from a problem to a spectrum each."""
