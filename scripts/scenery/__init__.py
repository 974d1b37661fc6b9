"""Scenes for training and for measuring accuracy, with modelled bodies and things. None of it is installed."""
