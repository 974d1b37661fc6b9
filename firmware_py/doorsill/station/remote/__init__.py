"""Other devices on the broker: how they are, their history, and their lines that are doors of our spaces."""
