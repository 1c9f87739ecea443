"""Who the user is: passwords, browser sessions, second factors and upstream login."""
