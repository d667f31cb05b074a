"""Leaders that set tolls on roads."""
