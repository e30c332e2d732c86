# Moves everything to namespaces of its own, and ends every reference to production's. List it last.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Namespace, name: circulo}
    patch: |-
      - {op: replace, path: /metadata/name, value: circulo-staging}
  - target: {namespace: circulo}
    patch: |-
      - {op: replace, path: /metadata/namespace, value: circulo-staging}
  - target: {kind: Namespace, name: circulo-scylla}
    patch: |-
      - {op: replace, path: /metadata/name, value: circulo-staging-scylla}
  - target: {namespace: circulo-scylla}
    patch: |-
      - {op: replace, path: /metadata/namespace, value: circulo-staging-scylla}
  - target: {kind: NetworkPolicy, name: scylladb}
    patch: |-
      - op: replace
        path: /spec/ingress/3/from/0/namespaceSelector/matchLabels/kubernetes.io~1metadata.name
        value: circulo-staging
  - target: {kind: ConfigMap, labelSelector: circulo-feed-store=scylladb}
    patch: |-
      - {op: replace, path: /data/CIRCULO_SCYLLA_HOSTS, value: circulo-client.circulo-staging-scylla}
  - target: {kind: "GRPCRoute|HTTPRoute"}
    patch: |-
      - {op: replace, path: /spec/parentRefs/0/name, value: circulo-staging}
  - target: {kind: ScaledObject}
    patch: |-
      - op: replace
        path: /spec/triggers/0/metadata/query
        value: sum(max by (lane) (circulo_fanout_backlog{namespace="circulo-staging"}))
  # Staging pages nobody, and production's dashboard can show any namespace.
  - target: {kind: PrometheusRule}
    patch: |-
      {$patch: delete, apiVersion: monitoring.coreos.com/v1, kind: PrometheusRule, metadata: {name: any}}
  - target: {kind: ConfigMap, name: circulo-dashboard}
    patch: |-
      {$patch: delete, apiVersion: v1, kind: ConfigMap, metadata: {name: any}}
