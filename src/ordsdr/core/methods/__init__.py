"""Every method: each is a function from shrunk moments to directions."""
