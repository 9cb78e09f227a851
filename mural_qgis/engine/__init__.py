"""Installing the engine and running it as a child process."""
