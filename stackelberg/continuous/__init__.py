"""Games in which both players choose a point in a box."""
