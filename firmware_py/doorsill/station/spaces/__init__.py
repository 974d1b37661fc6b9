"""The rooms and buildings of a running station, and the lines and sensors that feed them."""
