"""The rooms and buildings of a running station, and the sensors in them."""
