"""The pipeline as Ray actors, on many machines."""
