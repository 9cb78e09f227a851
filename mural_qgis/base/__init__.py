"""Resources, value types and Qt plumbing that every layer uses."""
