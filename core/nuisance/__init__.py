"""What an analysis must estimate though nobody asks for it, such as the chance of treatment."""
