"""What a run changed in a checkout that is not its own, and taking that back."""
