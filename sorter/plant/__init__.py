"""Links to the rest of the plant: Modbus for a PLC, and MQTT."""
