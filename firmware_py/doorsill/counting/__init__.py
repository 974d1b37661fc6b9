"""From sightings to people, crossings and zone counts. Touches no device, network, disk or clock."""
