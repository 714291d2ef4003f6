"""Starting an attempt's processes, watching them and stopping them."""
