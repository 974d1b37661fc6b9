"""The counts for a building management system (BMS), over Modbus TCP and BACnet/IP."""
