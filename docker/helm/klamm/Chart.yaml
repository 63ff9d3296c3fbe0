apiVersion: v2
name: klamm
description: Klamm, a Kafka broker, alone or as a cluster on ZooKeeper
type: application
version: 0.1.0
appVersion: "0.1.0"
# A broker's id is its pod's index label, which older releases do not set.
kubeVersion: ">=1.28.0-0"
