"""Several followers who play each other: what each is told, and their Nash equilibria."""
