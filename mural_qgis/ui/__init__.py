"""The survey dock, with its panels, dialogs and actions."""
