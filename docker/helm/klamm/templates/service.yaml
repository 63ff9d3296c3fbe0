apiVersion: v1
kind: Service
metadata:
  {{- include "klamm.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  # A broker is reached by name before it is ready, and one that is catching up still serves.
  publishNotReadyAddresses: true
  selector:
    {{- include "klamm.selector" . | nindent 4 }}
  ports:
    - name: clients
      port: 9092
    - name: brokers
      port: 9093
    - name: console
      port: 8048
