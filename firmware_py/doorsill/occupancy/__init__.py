"""How many are inside a space. Pure: no device, network, disk or clock."""
