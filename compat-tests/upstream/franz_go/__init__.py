"""The tests of franz-go's package kgo."""
