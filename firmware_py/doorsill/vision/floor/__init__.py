"""Finds the floor, and keeps watching that it is still there."""
