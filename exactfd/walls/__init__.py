"""Lower bounds on the dimension from walls, without enumerating regions."""
