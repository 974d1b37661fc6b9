"""The configuration of an appliance or a site: its keys, its file, and changes to it."""
