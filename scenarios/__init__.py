"""The bundled experiments, one to a file."""
