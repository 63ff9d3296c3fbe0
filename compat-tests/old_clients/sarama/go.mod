module klamm/compat-tests/sarama

go 1.26.0
