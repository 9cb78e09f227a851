"""Optional features. Each subpackage uses the plugin only through `ExtensionContext`."""
