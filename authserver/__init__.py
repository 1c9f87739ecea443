"""An OAuth authorization server that lets people give CLIs and agents less than they ask for."""
