"""From many appliances' grids to the people on one floor. Touches no device, network, disk or clock."""
