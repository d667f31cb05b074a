"""Models and logs from users' files and environments."""
