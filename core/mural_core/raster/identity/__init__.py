"""Whether two files hold the same image."""
