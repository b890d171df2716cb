"""What each command does. `volgrid.cli` declares their arguments."""
