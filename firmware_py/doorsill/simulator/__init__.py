"""Simulated doorways and halls that know their own truth. Everything here follows from a seed."""
