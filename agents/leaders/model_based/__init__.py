"""Leaders that climb on models of what their commitments earned."""
