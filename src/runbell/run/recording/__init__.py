"""What an attempt prints, costs and answers, as it is kept."""
