"""ResponseModel and its numerics."""
