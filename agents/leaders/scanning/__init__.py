"""ScanningDesign and its numerics."""
