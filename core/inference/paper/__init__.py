"""What a paper reports beside the average effect."""
