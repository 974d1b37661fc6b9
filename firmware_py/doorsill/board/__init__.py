"""The further doors of one board: their folders, their cameras and their processes."""
