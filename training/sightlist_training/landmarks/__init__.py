"""The multi-task network that places landmarks in a close-up."""
