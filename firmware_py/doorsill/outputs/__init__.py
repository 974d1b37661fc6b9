"""Where counts go: MQTT, Home Assistant and Prometheus."""
