extends: default
# These are Go templates, which `helm lint` checks.
ignore: docker/helm/*/templates/
rules:
  braces:
    max-spaces-inside: 1
  document-start: disable
  line-length:
    max: 120
