"""The command line: arguments, output streams and exit codes."""
