"""What the owner should be told: faults that last, and counts that look wrong."""
