"""Actions that the dock, the toolbar and the menu offer."""
