"""What the installation says about its own health."""
