"""TrustRegionLeader and its numerics."""
