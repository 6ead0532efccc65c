"""Every method, by family: each is a function from shrunk moments to directions."""
