"""One file for each family of APIs. Every file here is played."""
