"""An experiment file, and the inputs of a study that it gives."""
