"""What is compared, and how to compare it where no confounder is missing."""
