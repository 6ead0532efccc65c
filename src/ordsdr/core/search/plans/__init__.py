"""Which candidates a search tries, given the user's choices and the shape of the data."""
