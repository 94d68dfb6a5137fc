"""What an operator can do, for the command line and the console alike."""
