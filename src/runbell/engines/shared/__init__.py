"""Parts from which engines are built."""
