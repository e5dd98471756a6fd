"""The jobs that the commands and the Python API run. They neither print nor exit."""
