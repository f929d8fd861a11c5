"""What each page reads. A function here gives the values for the template of its name."""
