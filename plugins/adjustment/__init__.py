"""What several treatments and identifications share."""
