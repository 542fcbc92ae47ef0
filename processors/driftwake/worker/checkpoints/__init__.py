"""A partition's checkpoint: its state, and the offset of the first record that the state does not include."""
