"""Devices: they load code and launch it."""
