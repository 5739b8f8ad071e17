"""Touch probes on a serial port."""
