"""From depth frames to heads. Touches no device, network or clock."""
