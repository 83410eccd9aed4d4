"""The probe as plain torch modules, and its checkpoints."""
