"""The specification of map sheets: the texts, numbers and layers that the plugin lays out."""
