apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dns
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
    # NodeLocal DNSCache and EKS Auto Mode answer from the host's network, which no selector matches.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
# A pod in any namespace may call if it has this label. It still needs a token.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: callers
spec:
  podSelector:
    matchExpressions:
      - key: app.kubernetes.io/component
        operator: In
        values: [all, graph, post, fanout, interaction, feed, notification, search]
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {circulo-caller: "true"}
      ports: [{port: 50051}, {port: 50080}]
