# docs/deployment.md has examples. No value is a secret: each secret comes from a Secret of yours.

image:
  # Required: where you have pushed the image that docker/Dockerfile builds.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # The names of Secrets.
  pullSecrets: []

# More than one needs ZooKeeper. Drain the brokers with the highest ids before you lower this.
brokers: 1

zookeeper:
  # host:port,.../chroot. Without it, the one broker runs on its embedded store.
  connect: ""

tls:
  # A Secret with tls.key, tls.crt and ca.crt. With it, every port has TLS.
  secret: ""
  # An entry of that Secret with the key and the chain in one file, which is renewed without a restart.
  combinedEntry: ""
  # Whether clients must show a certificate that ca.crt vouches for.
  requireClientCertificate: false

sasl:
  # A Secret with an entry for each user, which holds the password. It turns on SCRAM and ACLs.
  secret: ""
  # The entry that the brokers log in with. That user may do anything.
  brokerUser: broker
  # The other users who may do anything.
  superUsers: []

# Must be true to run with neither SASL nor client certificates.
allowAnonymous: false

# Broker settings, by their keys. Quote a number of more than 15 digits.
settings: {}

# The names of Secrets that settings refer to, as ${secret:/etc/klamm/secrets/NAME:ENTRY}.
secrets: []

storage:
  size: 20Gi
  # By default, the cluster's default class.
  className: ""

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may reach the clients' port, and the HTTP port. Empty lets in nobody.
  clients:
    - podSelector: {}
  http:
    - podSelector: {}

# There is no memory limit, since a limit also counts the page cache that consumers read from.
resources:
  requests:
    cpu: 250m
    memory: 512Mi

# Whether each broker needs a node of its own. `affinity` replaces this rule.
oneBrokerPerNode: true
affinity: {}
nodeSelector: {}
tolerations: []
topologySpreadConstraints: []
priorityClassName: ""
podAnnotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

# A stopping broker hands over leadership and flushes its logs.
terminationGracePeriodSeconds: 300

# The suffix of the Kubernetes cluster's DNS names.
clusterDomain: cluster.local
