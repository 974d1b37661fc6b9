"""Sends counts, spaces and alerts to web servers."""
