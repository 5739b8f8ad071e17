"""The simulated cell behind the real devices' protocols, on loopback."""
