"""What the tests share: raw requests, client drivers, load, and views of a cluster."""
