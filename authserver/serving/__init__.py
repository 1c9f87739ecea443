"""The running process: the WSGI front door, background jobs and Granian."""
